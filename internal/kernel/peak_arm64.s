//go:build !purego

#include "textflag.h"

#define CLEAR(v) VEOR v.B16, v.B16, v.B16
#define ADDTO(v) VFMLA V31.S4, V31.S4, v.S4
#define EACHSUM(DO) \
	DO(V0); DO(V1); DO(V2); DO(V3); DO(V4); DO(V5); DO(V6); DO(V7); DO(V8); DO(V9); DO(V10); DO(V11); \
	DO(V12); DO(V13); DO(V14); DO(V15); DO(V16); DO(V17); DO(V18); DO(V19); DO(V20); DO(V21); DO(V22); DO(V23)

TEXT ·spinSIMD(SB), NOSPLIT, $0-9
	MOVD rounds+0(FP), R0
	CLEAR(V31)
	EACHSUM(CLEAR)

round:
	EACHSUM(ADDTO)
	SUBS $1, R0
	BNE  round
	RET
