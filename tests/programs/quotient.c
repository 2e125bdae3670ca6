// The smallest integer is divided by -1. Neither operand is wrong, so the division is the cause.
//
// bug overflow: division-by-zero ["\u0080\u0000\u0000\u0000\u00ff\u00ff\u00ff\u00ff"]
// clean: ["\u0000\u0000\u0000\u0008\u00ff\u00ff\u00ff\u00ff"]
#include "input.h"

SEPARATE int32_t divide(int32_t dividend, int32_t divisor) {
    return divisor ? dividend / divisor : 0; // cause: overflow
}

int main(void) {
    load_input();
    int32_t dividend = (int32_t)read_u32();
    printf("%d\n", divide(dividend, (int32_t)read_u32()));
}
