//go:build !purego

#include "textflag.h"

// Each routine computes count tiles of eight rows. Product.portable says what of.
//
//	R0 c    R1 a    R2 b    R3 bias    R4 cRows    R5 aRows    R6 tiles left    R7 from
//	R8, R9 the next entries of aCols and bRows    R10 terms left    R11, R12 scratch
//	R13 to R17, R19 to R21 the tile's rows of a    V0 to V15 the sums, two per row
//	V16, V17 a row of b    V18 an element of a, in every lane
//
// A routine defines LOAD, STORE and ADDTERM for its width, and then expands TILES.

#define EACHROW(DO) \
	DO(0, R13, V0, V1); DO(4, R14, V2, V3); DO(8, R15, V4, V5); DO(12, R16, V6, V7); \
	DO(16, R17, V8, V9); DO(20, R19, V10, V11); DO(24, R20, V12, V13); DO(28, R21, V14, V15)

#define FINDROW(at, row, lo, hi) MOVW at(R5), R11; ADD R11<<2, R1, row
#define FROMZERO(at, row, lo, hi) VEOR lo.B16, lo.B16, lo.B16; VEOR hi.B16, hi.B16, hi.B16
#define FROMBIAS(at, row, lo, hi) LOAD(R3, lo, hi)
#define FROMRESULT(at, row, lo, hi) MOVW at(R4), R11; ADD R11<<2, R0, R12; LOAD(R12, lo, hi)
#define TERM(at, row, lo, hi) ADD R11<<2, row, R12; VLD1R (R12), [V18.S4]; ADDTERM(lo, hi)
#define FINISH(at, row, lo, hi) MOVW at(R4), R11; ADD R11<<2, R0, R12; STORE(R12, lo, hi)

#define TILES \
	MOVD c+0(FP), R0; MOVD a+8(FP), R1; MOVD b+16(FP), R2; MOVD bias+24(FP), R3; \
	MOVD cRows+32(FP), R4; MOVD aRows+40(FP), R5; MOVD count+64(FP), R6; MOVD from+80(FP), R7; \
tile: \
	EACHROW(FROMZERO); \
	CMP $1, R7; BLT started; BGT result; \
	EACHROW(FROMBIAS); \
	B started; \
result: \
	EACHROW(FROMRESULT); \
started: \
	EACHROW(FINDROW); \
	MOVD aCols+48(FP), R8; MOVD bRows+56(FP), R9; MOVD terms+72(FP), R10; \
term: \
	MOVW.P 4(R9), R11; ADD R11<<2, R2, R12; LOAD(R12, V16, V17); \
	MOVW.P 4(R8), R11; \
	EACHROW(TERM); \
	SUBS $1, R10; BNE term; \
	EACHROW(FINISH); \
	ADD $32, R4; ADD $32, R5; \
	SUBS $1, R6; BNE tile; \
	RET

#define LOAD(src, lo, hi) VLD1 (src), [lo.S4, hi.S4]
#define STORE(to, lo, hi) VST1 [lo.S4, hi.S4], (to)
#define ADDTERM(lo, hi) VFMLA V18.S4, V16.S4, lo.S4; VFMLA V18.S4, V17.S4, hi.S4

TEXT ·neon8x8(SB), NOSPLIT, $0-88
	TILES

#undef LOAD
#undef STORE
#undef ADDTERM
#define LOAD(src, lo, hi) VLD1 (src), [lo.S4]
#define STORE(to, lo, hi) VST1 [lo.S4], (to)
#define ADDTERM(lo, hi) VFMLA V18.S4, V16.S4, lo.S4

TEXT ·neon8x4(SB), NOSPLIT, $0-88
	TILES

#undef LOAD
#undef STORE
#define LOAD(src, lo, hi) VLD1R (src), [lo.S4]
#define STORE(to, lo, hi) VST1 lo.S[0], (to)

TEXT ·neon8x1(SB), NOSPLIT, $0-88
	TILES
