/* Draws a sketch as text. It has four bugs, none of them on the line where it crashes.
 *
 * A sketch has one command a line:
 *
 *   layer NAME          start a layer, and draw on it
 *   select NAME         draw on an earlier layer
 *   drop NAME           delete a layer
 *   pen NAME CHARACTER  define a pen
 *   use NAME            draw with that pen
 *   box X Y W H         outline a rectangle
 *   dot X Y             mark one cell
 *   text X Y WORD       write a word
 *   grid COLUMNS        rule the page into equal columns
 *   invert              swap ink and paper
 *   flatten             merge the top layer into the one below
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 40, HEIGHT = 12, MAX_LAYERS = 8, MAX_PENS = 8, NAME_SIZE = 16 };

struct pen {
    char name[NAME_SIZE];
    char ink;
};

struct layer {
    char name[NAME_SIZE];
    char *cells;
};

struct sketch {
    struct layer layers[MAX_LAYERS];
    int layer_count;
    struct layer *current;
    struct pen pens[MAX_PENS];
    int pen_count;
    const struct pen *pen;
    int column_width;
};

static int on_page(int x, int y) {
    return x >= 0 && x < WIDTH && y >= 0 && y < HEIGHT;
}

static struct layer *find_layer(struct sketch *sketch, const char *name) {
    for (int i = 0; i < sketch->layer_count; i++)
        if (strcmp(sketch->layers[i].name, name) == 0)
            return &sketch->layers[i];
    return NULL;
}

static const struct pen *find_pen(const struct sketch *sketch, const char *name) {
    for (int i = 0; i < sketch->pen_count; i++)
        if (strcmp(sketch->pens[i].name, name) == 0)
            return &sketch->pens[i];
    return NULL;
}

static void add_layer(struct sketch *sketch, const char *name) {
    char *cells = sketch->layer_count < MAX_LAYERS ? calloc(WIDTH, HEIGHT) : NULL;
    if (!cells)
        return;
    struct layer *layer = &sketch->layers[sketch->layer_count++];
    strcpy(layer->name, name);
    layer->cells = cells;
    sketch->current = layer;
}

static void select_layer(struct sketch *sketch, const char *name) {
    struct layer *layer = find_layer(sketch, name);
    if (layer && layer->cells)
        sketch->current = layer;
}

static void drop_layer(struct sketch *sketch, const char *name) {
    struct layer *layer = find_layer(sketch, name);
    if (!layer)
        return;
    free(layer->cells);
    layer->cells = NULL;
}

static void flatten(struct sketch *sketch) {
    if (sketch->layer_count < 2)
        return;
    struct layer *top = &sketch->layers[sketch->layer_count - 1], *below = top - 1;
    if (!top->cells || !below->cells)
        return;
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        if (top->cells[i])
            below->cells[i] = top->cells[i];
    free(top->cells);
    sketch->current = below;
}

static void add_pen(struct sketch *sketch, const char *name, char ink) {
    if (sketch->pen_count == MAX_PENS)
        return;
    struct pen *pen = &sketch->pens[sketch->pen_count++];
    strcpy(pen->name, name);
    pen->ink = ink;
}

static void use_pen(struct sketch *sketch, const char *name) {
    sketch->pen = find_pen(sketch, name);
}

static void set_grid(struct sketch *sketch, int columns) {
    if (columns > 0)
        sketch->column_width = WIDTH / columns;
}

static void plot(struct sketch *sketch, int x, int y) {
    if (on_page(x, y))
        sketch->current->cells[y * WIDTH + x] = sketch->pen->ink;
}

static void draw_box(struct sketch *sketch, int left, int top, int width, int height) {
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            if (x == 0 || y == 0 || x == width - 1 || y == height - 1)
                plot(sketch, left + x, top + y);
}

static void draw_text(struct sketch *sketch, int x, int y, const char *word) {
    for (; *word && on_page(x, y); word++, x++)
        sketch->current->cells[y * WIDTH + x] = *word;
}

static void invert(struct sketch *sketch) {
    char *cells = sketch->current->cells;
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        cells[i] = cells[i] ? 0 : '#';
}

static void run_command(struct sketch *sketch, const char *line) {
    char name[NAME_SIZE], ink;
    int x, y, width, height, columns;

    if (sscanf(line, "layer %15s", name) == 1)
        add_layer(sketch, name);
    else if (sscanf(line, "select %15s", name) == 1)
        select_layer(sketch, name);
    else if (sscanf(line, "drop %15s", name) == 1)
        drop_layer(sketch, name);
    else if (sscanf(line, "pen %15s %c", name, &ink) == 2)
        add_pen(sketch, name, ink);
    else if (sscanf(line, "use %15s", name) == 1)
        use_pen(sketch, name);
    else if (sscanf(line, "box %3d %3d %3d %3d", &x, &y, &width, &height) == 4)
        draw_box(sketch, x, y, width, height);
    else if (sscanf(line, "dot %3d %3d", &x, &y) == 2)
        plot(sketch, x, y);
    else if (sscanf(line, "text %3d %3d %15s", &x, &y, name) == 3)
        draw_text(sketch, x, y, name);
    else if (sscanf(line, "grid %3d", &columns) == 1)
        set_grid(sketch, columns);
    else if (strncmp(line, "invert", 6) == 0)
        invert(sketch);
    else if (strncmp(line, "flatten", 7) == 0)
        flatten(sketch);
}

static char cell_at(const struct sketch *sketch, int x, int y) {
    for (int i = sketch->layer_count - 1; i >= 0; i--) {
        const char *cells = sketch->layers[i].cells;
        if (cells && cells[y * WIDTH + x])
            return cells[y * WIDTH + x];
    }
    return x % sketch->column_width == 0 ? '|' : ' ';
}

static void print_sketch(const struct sketch *sketch) {
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++)
            putchar(cell_at(sketch, x, y));
        putchar('\n');
    }
}

static void close_sketch(struct sketch *sketch) {
    for (int i = 0; i < sketch->layer_count; i++)
        free(sketch->layers[i].cells);
}

int main(int argc, char **argv) {
    FILE *file = argc > 1 ? fopen(argv[1], "r") : stdin;
    if (!file) {
        perror(argv[1]);
        return 1;
    }

    struct sketch sketch = {.column_width = WIDTH};
    add_layer(&sketch, "background");
    add_pen(&sketch, "default", '#');
    sketch.pen = &sketch.pens[0];

    char line[128];
    while (fgets(line, sizeof line, file))
        run_command(&sketch, line);

    print_sketch(&sketch);
    close_sketch(&sketch);
    return 0;
}
