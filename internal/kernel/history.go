package kernel

import "encoding/binary"

// A history is one byte that sums up a series of grades: the sign of the last unit, and how many grades ago that was.
const (
	HistoryNegative = 0x80
	HistoryOldest   = 0x7f
)

// The twins here take eight bytes at a time, in a 64-bit word. This is 1 in each of them.
const eachByte = 0x0101010101010101

// unitsAmong returns 1 in the bytes whose grade is a unit, and 0 in the others.
func unitsAmong(grades uint64) uint64 { return grades >> 1 & eachByte }

// FlipSigns copies grades to dst, with the sign of a unit flipped where its history is negative.
// The length of dst is a multiple of eight.
func FlipSigns(dst, grades, histories []uint8) {
	grades = grades[:len(dst)]
	histories = histories[:len(dst)]
	n := inCodingAssembly(len(dst), byteLanes)
	if n > 0 {
		flipSignsSIMD(&dst[0], &grades[0], &histories[0], n)
	}
	for i := n; i < len(dst); i += 8 {
		eight := binary.LittleEndian.Uint64(grades[i:])
		flips := unitsAmong(eight) & (binary.LittleEndian.Uint64(histories[i:]) >> 7)
		binary.LittleEndian.PutUint64(dst[i:], eight^flips)
	}
}

// AdvanceHistories gives a history the sign of its grade and the age 0 if that is a unit. It adds 1 to
// any other's age, unless that is the oldest. The number of histories is a multiple of eight.
func AdvanceHistories(histories, grades []uint8) {
	grades = grades[:len(histories)]
	n := inCodingAssembly(len(histories), byteLanes)
	if n > 0 {
		advanceHistoriesSIMD(&histories[0], &grades[0], n)
	}
	for i := n; i < len(histories); i += 8 {
		eight := binary.LittleEndian.Uint64(grades[i:])
		units := unitsAmong(eight)
		aged := ageEight(binary.LittleEndian.Uint64(histories[i:]))
		binary.LittleEndian.PutUint64(histories[i:], aged&^(units*0xff)|(eight&units)<<7)
	}
}

// ageEight adds 1 to the age in each of eight histories, unless it is the oldest. Only that age carries
// into the top bit of its byte when 1 is added, which picks out the bytes to leave as they are.
func ageEight(histories uint64) uint64 {
	ages := histories & (HistoryOldest * eachByte)
	areOldest := ((ages + eachByte) >> 7) & eachByte
	return histories + eachByte - areOldest
}
