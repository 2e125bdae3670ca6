// Three bugs that no clean value at the cause would cure. The input's first byte picks one.

#include <stdio.h>
#define SEPARATE __attribute__((noipa))

struct font { int width; };
struct page { struct font *font; int *rows; };
static struct font known = {8};
static int rows[4];

SEPARATE struct font *font_by_name(int name) {
  if (name != 'x')
    return NULL;
  return &known;
}

// Its null comes to it in a register.
SEPARATE int width_of(struct font *font) {
  return font->width;
}

SEPARATE int choose_font(struct page *page, int name) {
  if (name != 'x')
    return 0;
  page->font = &known;
  return 1;
}

SEPARATE void clear(int *row) {
  if (row)
    *row = 0;
}

// A null that is moved at its load gets past the test in `clear`, and crashes there.
SEPARATE int first_row(struct page *page) {
  return clear(page->rows), page->rows[0];
}

int main(void) {
  static struct page page;
  int bug = getchar(), name = getchar();
  if (bug == 'p')
    return width_of(font_by_name(name)) == 0;
  if (bug == 'r') {
    choose_font(&page, name);
    if (getchar() == '!')
      page.font = NULL; // A fourth bug, which crashes where that one does.
    return page.font->width == 0;
  }
  if (name == 'x')
    page.rows = rows;
  return first_row(&page);
}
