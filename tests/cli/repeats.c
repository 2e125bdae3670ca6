// Pairs of bugs that end on one line with one stack. The first byte picks the bug.

#include <stdio.h>
#include <stdlib.h>

struct font { int width; };
static struct font known = {8};

static struct font *font_by_name(int name) { return name == 'x' ? &known : NULL; }
static struct font *font_by_size(int size) { return size == 'x' ? &known : NULL; }

static int measure(const unsigned char *in) {
  struct font *font = &known;
  if (in[0] == 'n')
    font = font_by_name(in[1]);
  if (in[0] == 's')
    font = font_by_size(in[1]);
  return font->width;
}

static int reuse(const unsigned char *in) {
  char *text = calloc(1, 8);
  if (in[0] == 'f' && in[1] != 'x')
    free(text);
  if (in[0] == 'g' && in[1] != 'x')
    free(text);
  int first = text[0];
  free(text);
  return first;
}

static int share(const unsigned char *in) {
  int parts = 1;
  if (in[0] == 'i')
    parts = (255 - in[1]) / 128;
  if (in[0] == 'j')
    parts = (255 - in[1]) >> 7;
  return in[2] / parts;
}

int main(void) {
  unsigned char in[3] = {0};
  fread(in, 1, sizeof in, stdin);
  return measure(in) + reuse(in) + share(in) == 0;
}
