//go:build !purego

#include "textflag.h"
#include "neon_arm64.h"

// The twins in vector.go and wavelet.go say what these compute.

TEXT ·gateSIMD(SB), NOSPLIT, $0-32
	MOVD dst+0(FP), R0; MOVD v+8(FP), R1; MOVD by+16(FP), R2
	ZERO(16)
	VECTORS(n+24(FP))
	GET(R1, V0, V1); GET(R2, V2, V3)
	GREATER(2, 2, 16); WHERE(0, 0, 2)
	PUT(R0, V0, V1)
	NEXTVECTOR
	RET

TEXT ·addSIMD(SB), NOSPLIT, $0-32
	MOVD dst+0(FP), R0; MOVD a+8(FP), R1; MOVD b+16(FP), R2
	VECTORS(n+24(FP))
	GET(R1, V0, V1); GET(R2, V2, V3)
	PLUS(0, 0, 2)
	PUT(R0, V0, V1)
	NEXTVECTOR
	RET

TEXT ·addDifferenceSIMD(SB), NOSPLIT, $0-36
	MOVD dst+0(FP), R0; MOVD a+8(FP), R1; MOVD b+16(FP), R2
	SPLAT(weight+32(FP), V16, V17)
	VECTORS(n+24(FP))
	GET(R0, V0, V1); GET(R1, V2, V3); GET(R2, V4, V5)
	MINUS(2, 2, 4); TIMES(2, 2, 16); PLUS(0, 0, 2)
	PUT(R0, V0, V1)
	NEXTVECTOR
	RET

// x − x is +0 for every finite x, and NaN otherwise.
TEXT ·nonFiniteLanesSIMD(SB), NOSPLIT, $0-20
	MOVD x+0(FP), R0
	ZERO(16)
	VECTORS(n+8(FP))
	GET(R0, V0, V1)
	MINUS(0, 0, 0); EITHER(16, 16, 0)
	NEXTVECTOR
	VORR V17.B16, V16.B16, V16.B16
	VMOV V16.D[0], R0; VMOV V16.D[1], R1
	ORR R1, R0; ORR R0>>32, R0, R0
	MOVW R0, ret+16(FP)
	RET

// DECAYED loads the weights at R0 into 0, and the gradient at R1 plus their decay, which is in 18, into 2.
#define DECAYED GET(R0, V0, V1); GET(R1, V2, V3); TIMES(4, 0, 18); PLUS(2, 2, 4)

TEXT ·sgdSIMD(SB), NOSPLIT, $0-32
	MOVD w+0(FP), R0; MOVD grad+8(FP), R1
	SPLAT(rate+24(FP), V16, V17)
	SPLAT(decay+28(FP), V18, V19)
	VECTORS(n+16(FP))
	DECAYED
	TIMES(2, 2, 16); MINUS(0, 0, 2)
	PUT(R0, V0, V1)
	NEXTVECTOR
	RET

TEXT ·momentumSIMD(SB), NOSPLIT, $0-44
	MOVD w+0(FP), R0; MOVD grad+8(FP), R1; MOVD v+16(FP), R2
	SPLAT(rate+32(FP), V16, V17)
	SPLAT(decay+36(FP), V18, V19)
	SPLAT(momentum+40(FP), V20, V21)
	VECTORS(n+24(FP))
	DECAYED
	GET(R2, V4, V5); TIMES(4, 4, 20); PLUS(4, 4, 2); PUT(R2, V4, V5)
	TIMES(4, 4, 16); MINUS(0, 0, 4)
	PUT(R0, V0, V1)
	NEXTVECTOR
	RET

TEXT ·adamSIMD(SB), NOSPLIT, $0-64
	MOVD w+0(FP), R0; MOVD grad+8(FP), R1; MOVD m+16(FP), R2; MOVD v+24(FP), R3
	SPLAT(rate+40(FP), V16, V17)
	SPLAT(decay+44(FP), V18, V19)
	SPLAT(gain1+48(FP), V20, V21)
	SPLAT(gain2+52(FP), V22, V23)
	SPLAT(correction+56(FP), V24, V25)
	SPLAT(epsilon+60(FP), V26, V27)
	VECTORS(n+32(FP))
	DECAYED
	GET(R2, V4, V5); MINUS(8, 2, 4); TIMES(8, 8, 20); PLUS(4, 4, 8); PUT(R2, V4, V5)
	GET(R3, V6, V7); TIMES(8, 2, 2); MINUS(8, 8, 6); TIMES(8, 8, 22); PLUS(6, 6, 8); PUT(R3, V6, V7)
	ROOT(6, 6); TIMES(6, 6, 24); PLUS(6, 6, 26)
	TIMES(4, 4, 16); OVER(4, 4, 6); MINUS(0, 0, 4)
	PUT(R0, V0, V1)
	NEXTVECTOR
	RET

// UNZIP loads sixteen floats from R9, the even ones into 0 and the odd ones into 2. ZIP stores them. They use 4 and 6.
#define UNZIP \
	VLD1 (R9), [V4.S4, V5.S4, V6.S4, V7.S4]; \
	VUZP1 V5.S4, V4.S4, V0.S4; VUZP1 V7.S4, V6.S4, V1.S4; VUZP2 V5.S4, V4.S4, V2.S4; VUZP2 V7.S4, V6.S4, V3.S4
#define ZIP \
	VZIP1 V2.S4, V0.S4, V4.S4; VZIP2 V2.S4, V0.S4, V5.S4; VZIP1 V3.S4, V1.S4, V6.S4; VZIP2 V3.S4, V1.S4, V7.S4; \
	VST1 [V4.S4, V5.S4, V6.S4, V7.S4], (R9)

// TAPS loads the next two taps of the low filter from R5 into 16 and 18, and of the high one from R6 into 20 and 22.
#define TAPS \
	VLD1R.P 4(R5), [V16.S4]; VLD1R.P 4(R5), [V18.S4]; VLD1R.P 4(R6), [V20.S4]; VLD1R.P 4(R6), [V22.S4]; \
	VMOV V16.B16, V17.B16; VMOV V18.B16, V19.B16; VMOV V20.B16, V21.B16; VMOV V22.B16, V23.B16

TEXT ·splitSIMD(SB), NOSPLIT, $0-56
	MOVD a+0(FP), R0; MOVD d+8(FP), R1; MOVD x+16(FP), R2
	VECTORS(n+40(FP))
	MOVD low+24(FP), R5; MOVD high+32(FP), R6; MOVD pairs+48(FP), R7
	ADD R10<<1, R2, R9; ADD R7<<3, R9, R9
	ZERO(8); ZERO(10)
pair:
	SUB $8, R9
	UNZIP; TAPS
	TIMES(4, 2, 16); PLUS(8, 8, 4); TIMES(4, 0, 18); PLUS(8, 8, 4)
	TIMES(6, 2, 20); PLUS(10, 10, 6); TIMES(6, 0, 22); PLUS(10, 10, 6)
	SUBS $1, R7; BNE pair
	PUT(R0, V8, V9); PUT(R1, V10, V11)
	NEXTVECTOR
	RET

TEXT ·joinSIMD(SB), NOSPLIT, $0-56
	MOVD x+0(FP), R0
	VECTORS(n+40(FP))
	MOVD a+8(FP), R1; MOVD d+16(FP), R2; MOVD low+24(FP), R5; MOVD high+32(FP), R6; MOVD pairs+48(FP), R7
	ZERO(0); ZERO(2)
pair:
	GET(R1, V8, V9); GET(R2, V10, V11); TAPS
	TIMES(4, 8, 18); TIMES(6, 10, 22); PLUS(4, 4, 6); PLUS(0, 0, 4)
	TIMES(4, 8, 16); TIMES(6, 10, 20); PLUS(4, 4, 6); PLUS(2, 2, 4)
	ADD $4, R1; ADD $4, R2
	SUBS $1, R7; BNE pair
	ADD R10<<1, R0, R9
	ZIP
	NEXTVECTOR
	RET

TEXT ·splitPairsSIMD(SB), NOSPLIT, $0-36
	MOVD sums+0(FP), R0; MOVD differences+8(FP), R1; MOVD x+16(FP), R2
	SPLAT(gain+32(FP), V16, V17)
	VECTORS(n+24(FP))
	ADD R10<<1, R2, R9
	UNZIP
	PLUS(4, 0, 2); TIMES(4, 4, 16); PUT(R0, V4, V5)
	MINUS(6, 0, 2); TIMES(6, 6, 16); PUT(R1, V6, V7)
	NEXTVECTOR
	RET

TEXT ·joinPairsSIMD(SB), NOSPLIT, $0-36
	MOVD x+0(FP), R0; MOVD sums+8(FP), R1; MOVD differences+16(FP), R2
	SPLAT(gain+32(FP), V16, V17)
	VECTORS(n+24(FP))
	GET(R1, V4, V5); GET(R2, V6, V7)
	PLUS(0, 4, 6); TIMES(0, 0, 16)
	MINUS(2, 4, 6); TIMES(2, 2, 16)
	ADD R10<<1, R0, R9
	ZIP
	NEXTVECTOR
	RET
