// Dies part of the way through a sanitizer's report. The input says after how many bytes.
#include "../input.h"

static const char report[] =
    "==7==ERROR: AddressSanitizer: heap-use-after-free on address 0x602000000010 at pc 0x55d1\n"
    "READ of size 8 at 0x602000000010 thread T0\n"
    "    #0 0x55d1 in main /src/app.c:12:5\n"
    "    #1 0x7f21  (/lib/libc.so.6+0x27249)\n"
    "\n"
    "0x602000000010 is located 0 bytes inside of 16-byte region\n";

int main(void) {
    load_input();
    fprintf(stderr, "%.*s", (int)read_byte(), report);
    abort();
}
