//go:build !purego

#include "textflag.h"
#include "neon_arm64.h"

// The twins in winograd.go say what these compute. The argument zmm is for amd64.

// SCALE is FMUL by element: d = a · factors[4·row + lane]. The factors are in V28 to V30.
#define FMULLANE(d, a, row, lane) WORD $(0x4f809000 | (lane&1)<<21 | (28+row)<<16 | (lane>>1)<<11 | a<<5 | d)
#define SCALE(d, a, row, lane)    FMULLANE(d, a, row, lane); FMULLANE((d+1), (a+1), row, lane)

// R0 and R1 are the arrays of slices, and R10 and R13 the offsets in bytes within the lines of each.
#define IN(line, lo, hi)  MOVD (24*line)(R1), R9; ADD R13, R9; VLD1 (R9), [lo.S4, hi.S4]
#define OUT(line, lo, hi) MOVD (24*line)(R0), R9; ADD R10, R9; VST1 [lo.S4, hi.S4], (R9)

// PLACES and NEXTPLACE loop over the groups, and over eight columns at a time of each.
#define PLACES \
	MOVD dst+0(FP), R0; MOVD src+8(FP), R1; MOVD dstGroups+16(FP), R2; MOVD srcGroups+24(FP), R3; \
	MOVD factors+32(FP), R9; VLD1 (R9), [V28.S4, V29.S4, V30.S4]; \
	MOVD groups+40(FP), R4; MOVD first+48(FP), R5; MOVD width+56(FP), R6; \
group: \
	MOVW.P 4(R2), R10; ADD R5, R10; LSL $2, R10; \
	MOVW.P 4(R3), R13; ADD R5, R13; LSL $2, R13; \
	MOVD R6, R11; \
place:
#define NEXTPLACE ADD $32, R10; ADD $32, R13; SUBS $8, R11; BNE place; SUBS $1, R4; BNE group

// PAIRS stores the values at the four paired points. 2 and 4 are the even and the odd part of the
// first pair, and 6 and 8 those of the second.
#define PAIRS \
	PLUS(10, 2, 4); OUT(1, V10, V11); MINUS(10, 2, 4); OUT(2, V10, V11); \
	PLUS(10, 6, 8); OUT(3, V10, V11); MINUS(10, 6, 8); OUT(4, V10, V11)

// TERM adds the input in 0, times a power of each point, to a part of each pair.
#define TERM(first, second, lane) \
	SCALE(10, 0, 0, lane); PLUS(first, first, 10); SCALE(10, 0, 1, lane); PLUS(second, second, 10)

TEXT ·evaluateSIMD(SB), NOSPLIT, $0-73
	MOVD n+64(FP), R7
	PLACES
	IN(0, V2, V3); OUT(0, V2, V3); EITHER(6, 2, 2)
	IN(1, V0, V1); SCALE(4, 0, 0, 0); SCALE(8, 0, 1, 0)
	CMP $2, R7; BEQ last
	IN(2, V0, V1); TERM(2, 6, 1)
	CMP $3, R7; BEQ last
	IN(3, V0, V1); TERM(4, 8, 2)
	CMP $4, R7; BEQ last
	IN(4, V0, V1); TERM(2, 6, 3)
last:
	OUT(5, V0, V1)
	PAIRS
	NEXTPLACE
	RET

// BLEND sets d to the sum of a and b, each times a factor.
#define BLEND(d, a, aRow, aLane, b, bRow, bLane) SCALE(d, a, aRow, aLane); SCALE(10, b, bRow, bLane); PLUS(d, d, 10)

// 2 and 4 are the sum and the difference of the first pair, and 6 and 8 those of the second. R8 finds the last output.
TEXT ·combineSIMD(SB), NOSPLIT, $0-73
	MOVD n+64(FP), R7
	SUB $1, R7, R8; ADD R8<<1, R8, R8; LSL $3, R8
	PLACES
	IN(1, V0, V1); IN(2, V10, V11); PLUS(2, 0, 10); MINUS(4, 0, 10)
	IN(3, V0, V1); IN(4, V10, V11); PLUS(6, 0, 10); MINUS(8, 0, 10)
	IN(0, V10, V11); PLUS(0, 2, 6); PLUS(0, 0, 10); OUT(0, V0, V1)
	BLEND(0, 4, 0, 0, 8, 1, 0)
	CMP $2, R7; BEQ last
	OUT(1, V0, V1); BLEND(0, 2, 0, 1, 6, 1, 1)
	CMP $3, R7; BEQ last
	OUT(2, V0, V1); BLEND(0, 4, 0, 2, 8, 1, 2)
	CMP $4, R7; BEQ last
	OUT(3, V0, V1); BLEND(0, 2, 0, 3, 6, 1, 3)
last:
	IN(5, V10, V11); PLUS(0, 0, 10)
	MOVD (R0)(R8), R12; PUT(R12, V0, V1)
	NEXTPLACE
	RET

// 12 to 18 are the inputs 1 to 4.
TEXT ·spreadSIMD(SB), NOSPLIT, $0-65
	PLACES
	IN(1, V12, V13); IN(2, V14, V15); IN(3, V16, V17); IN(4, V18, V19)
	IN(0, V10, V11); SCALE(0, 14, 2, 0); PLUS(0, 0, 18); PLUS(0, 0, 10); OUT(0, V0, V1)
	IN(5, V10, V11); SCALE(0, 16, 2, 0); PLUS(0, 0, 12); PLUS(0, 0, 10); OUT(5, V0, V1)
	BLEND(2, 14, 0, 1, 18, 0, 3); BLEND(4, 12, 0, 0, 16, 0, 2)
	BLEND(6, 14, 1, 1, 18, 1, 3); BLEND(8, 12, 1, 0, 16, 1, 2)
	PAIRS
	NEXTPLACE
	RET
