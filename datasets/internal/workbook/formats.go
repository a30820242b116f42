package workbook

import (
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/xuri/excelize/v2"
	"github.com/xuri/nfp"
)

// The number formats that take the place of a workbook's own. Their ids are above those that are built in.
const (
	asStored = 1000 + iota // has no definition, so excelize leaves the value alone
	asDate
	asTime
	asDateAndTime
)

var definitions = fmt.Sprintf(`<numFmts>
	<numFmt numFmtId="%d" formatCode="yyyy-mm-dd"/>
	<numFmt numFmtId="%d" formatCode="hh:mm:ss"/>
	<numFmt numFmtId="%d" formatCode="yyyy-mm-dd hh:mm:ss"/>
</numFmts>`, asDate, asTime, asDateAndTime)

// plainFormats replaces the number formats of the workbook in memory, so that numbers come without rounding, signs of
// currency or percent, and dates in one spelling. Asking excelize for raw values would not do:
// it then gives a date as a count of days, and TRUE as 1, and a stream of rows does not say which cells those are.
func plainFormats(file *excelize.File) error {
	styles := file.Styles
	if styles.CellXfs == nil {
		return nil
	}
	custom := map[int]int{}
	if styles.NumFmts != nil {
		for _, format := range styles.NumFmts.NumFmt {
			custom[format.NumFmtID] = plainForCode(format.FormatCode)
		}
	}
	for _, style := range styles.CellXfs.Xf {
		id := style.NumFmtID
		if id == nil {
			continue
		}
		if plain, isCustom := custom[*id]; isCustom {
			*id = plain
		} else {
			*id = plainForBuiltIn(*id)
		}
	}
	styles.NumFmts = nil
	return xml.Unmarshal([]byte(definitions), &styles.NumFmts)
}

// plainForBuiltIn goes by the ids that ECMA-376 reserves. Those from 27 to 36 and 50 to 58 are East Asian.
func plainForBuiltIn(id int) int {
	within := func(first, last int) bool { return id >= first && id <= last }
	switch {
	case id == 22:
		return asDateAndTime
	case within(18, 21), within(32, 35), id == 45, id == 47:
		return asTime
	case within(14, 17), within(27, 36), within(50, 58):
		return asDate
	}
	return asStored
}

// plainForCode judges a format such as "d mmm yy" or `0.0 "days"` by its fields.
func plainForCode(code string) int {
	hasDate := false
	hasTime := false
	hasMonthOrMinute := false
	parser := nfp.NumberFormatParser()
	for _, section := range parser.Parse(code) {
		for _, token := range section.Items {
			if token.TType == nfp.TokenTypeElapsedDateTimes {
				return asStored // a duration is a number of days
			}
			if token.TType != nfp.TokenTypeDateTimes {
				continue
			}
			field := strings.ToLower(token.TValue)
			hasDate = hasDate || strings.ContainsAny(field, "yd")
			hasTime = hasTime || strings.ContainsAny(field, "hs")
			hasMonthOrMinute = hasMonthOrMinute || strings.Contains(field, "m")
		}
	}
	switch {
	case hasDate && hasTime:
		return asDateAndTime
	case hasTime:
		return asTime
	case hasDate, hasMonthOrMinute:
		return asDate
	}
	return asStored
}
