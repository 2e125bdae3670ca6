// A function that does not test its parameter, whose null comes to it in a register.

#include <stdio.h>

struct font { int width; };
static struct font known = {8};

__attribute__((noinline)) struct font *font_by_name(int name) {
  if (name != 'x')
    return NULL;
  return &known;
}

__attribute__((noinline)) int width_of(struct font *font) {
  return font->width;
}

int main(void) {
  return width_of(font_by_name(getchar())) == 0;
}
