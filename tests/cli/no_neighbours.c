// Two bugs that fail one assertion. A checksum keeps every changed input from getting there.

#include <assert.h>
#include <stdio.h>

static unsigned char in[4];
static int depth;

static void read_palette(void) { depth = in[0]; }
static void read_pixels(void) { depth = in[0]; }

static int convert(void) {
  assert(depth >= 8);
  return depth == 0;
}

int main(void) {
  if (fread(in, 1, sizeof in, stdin) != sizeof in || (in[0] ^ in[1]) != in[3])
    return 0;
  if (in[1] == 'p')
    read_palette();
  else
    read_pixels();
  return convert();
}
