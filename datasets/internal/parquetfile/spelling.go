package parquetfile

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/x448/float16"
)

const (
	secondsPerDay = 24 * 60 * 60
	// julianEpoch is the Julian day of 1970-01-01, by which 96-bit timestamps count.
	julianEpoch = 2_440_588
	// maxDigits is the precision of the widest decimal that Arrow has.
	maxDigits = 76

	timeLayout      = "15:04:05.999999999"
	timestampLayout = time.DateOnly + " " + timeLayout
)

// spelling appends a value that is not null, as a CSV file would have it.
type spelling func(text []byte, v parquet.Value) ([]byte, error)

// spellingOf returns how to write a column's values, or else nil and what they are.
func spellingOf(c *parquet.Column) (spell spelling, kind string) {
	if !c.Leaf() || c.Repeated() {
		return nil, "nested values"
	}
	var logical format.LogicalTypeValue
	if t := c.Type().LogicalType(); t != nil {
		logical = t.Value
	}
	switch t := logical.(type) {
	case *format.DecimalType:
		if t.Scale < 0 || t.Scale > maxDigits || t.Precision > maxDigits {
			return nil, "decimals of over " + strconv.Itoa(maxDigits) + " digits"
		}
		return decimal(int(t.Scale)), ""
	case *format.DateType:
		return instant(secondsPerDay*time.Second, time.DateOnly), ""
	case *format.TimeType:
		return instant(t.Unit.Value.Duration(), timeLayout), ""
	case *format.TimestampType:
		return instant(t.Unit.Value.Duration(), timestampLayout), ""
	case *format.IntType:
		if !t.IsSigned {
			return unsigned, ""
		}
	case *format.Float16Type:
		return half, ""
	case *format.UUIDType:
		return hexadecimal, ""
	case *format.BsonType, *format.GeometryType, *format.GeographyType:
		return nil, "binary values"
	}
	return physical, ""
}

// physical spells a value whose type says no more than how it is stored.
func physical(text []byte, v parquet.Value) ([]byte, error) {
	switch v.Kind() {
	case parquet.Boolean:
		if v.Boolean() {
			return append(text, "TRUE"...), nil
		}
		return append(text, "FALSE"...), nil
	case parquet.Int32, parquet.Int64:
		return strconv.AppendInt(text, integer(v), 10), nil
	case parquet.Int96: // a timestamp, as Spark and Impala write one
		words := v.Int96()
		days := int64(words[2]) - julianEpoch
		nanoseconds := int64(words[1])<<32 | int64(words[0])
		return time.Unix(days*secondsPerDay, nanoseconds).UTC().AppendFormat(text, timestampLayout), nil
	case parquet.Float:
		return appendFloat32(text, v.Float()), nil
	case parquet.Double:
		return appendFloat(text, v.Double(), 64), nil
	}
	if !utf8.Valid(v.ByteArray()) {
		return nil, errors.New("the cell is binary, and not UTF-8 text; leave the column out with data.ignore")
	}
	return append(text, v.ByteArray()...), nil
}

func integer(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func unsigned(text []byte, v parquet.Value) ([]byte, error) {
	if v.Kind() == parquet.Int32 {
		return strconv.AppendUint(text, uint64(v.Uint32()), 10), nil
	}
	return strconv.AppendUint(text, v.Uint64(), 10), nil
}

func half(text []byte, v parquet.Value) ([]byte, error) {
	return appendFloat32(text, float16.Frombits(binary.LittleEndian.Uint16(v.ByteArray())).Float32()), nil
}

func hexadecimal(text []byte, v parquet.Value) ([]byte, error) {
	return hex.AppendEncode(text, v.ByteArray()), nil
}

// appendFloat writes the fewest digits that give the number back. A whole number has no exponent, as it may be a label.
func appendFloat(text []byte, v float64, bits int) []byte {
	if v == math.Trunc(v) && math.Abs(v) < 1e21 {
		return strconv.AppendFloat(text, v, 'f', -1, bits)
	}
	return strconv.AppendFloat(text, v, 'g', -1, bits)
}

// appendFloat32 allows for a table's cells being read as 64-bit floats, and then rounded again.
// For a few numbers, such as 7.038531e-26, the shortest spelling then gives their neighbour.
func appendFloat32(text []byte, v float32) []byte {
	short := appendFloat(text, float64(v), 32)
	if back, _ := strconv.ParseFloat(string(short[len(text):]), 64); float32(back) == v {
		return short
	}
	return appendFloat(text, float64(v), 64)
}

// instant spells a count of units since 1970 began, in UTC.
func instant(unit time.Duration, layout string) spelling {
	return func(text []byte, v parquet.Value) ([]byte, error) {
		count := integer(v)
		var t time.Time
		if unit >= time.Second {
			t = time.Unix(count*int64(unit/time.Second), 0)
		} else {
			perSecond := int64(time.Second / unit)
			t = time.Unix(count/perSecond, count%perSecond*int64(unit))
		}
		return t.UTC().AppendFormat(text, layout), nil
	}
}

// decimal spells a whole number of units of 10^-scale, without zeros at the end of its fraction.
func decimal(scale int) spelling {
	const maxBytes = 32 // which hold maxDigits
	one := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return func(text []byte, v parquet.Value) ([]byte, error) {
		units := new(big.Int)
		if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
			units.SetInt64(integer(v))
		} else if stored := v.ByteArray(); len(stored) <= maxBytes {
			setTwosComplement(units, stored)
		} else {
			return nil, damaged("a decimal has more digits than its type")
		}
		value := new(big.Rat).SetFrac(units, one)
		digits, _ := value.FloatPrec()
		return append(text, value.FloatString(digits)...), nil
	}
}

// setTwosComplement reads a big-endian number whose first bit is its sign.
func setTwosComplement(n *big.Int, stored []byte) {
	n.SetBytes(stored)
	if len(stored) > 0 && stored[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(stored))))
	}
}
