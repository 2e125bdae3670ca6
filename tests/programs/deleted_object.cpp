// A virtual call, and a second `delete`, on an object that is gone.
//
// bug removed: use-after-free ["ra", "r"]
// clean: ["a"]
#include "input.h"

struct Shape {
    virtual ~Shape() = default;
    virtual int area() const = 0;
};

struct Square : Shape {
    int side = 3;
    int area() const override { return side * side; }
};

struct Circle : Shape {
    int area() const override { return 3; }
};

struct Scene {
    Shape *selected;
    int removed;
};

SEPARATE void remove_selected(Scene &scene) {
    delete scene.selected; // cause: removed
    scene.removed++;
}

SEPARATE void print_area(const Scene &scene) {
    printf("%d\n", scene.selected->area());
}

int main() {
    Scene scene{new Square, 0};
    load_input();
    while (more_input()) {
        if (read_byte() == 'r')
            remove_selected(scene);
        else
            print_area(scene);
    }
    delete scene.selected;
}
