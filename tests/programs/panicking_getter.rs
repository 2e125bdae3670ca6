// One getter panics on a shape that is no circle. Each caller that does not ask first is a bug.
//
// builds: rustc-O0-unwind rustc-O3-checked
// bug area: panic ["as3", "wc2ap0"]
// bug width: panic ["wp0", "ac1ws4"]
// clean: ["ac3", "wc2ac9"]
use std::io::Read;

enum Shape {
    Point,
    Circle(u32),
    Square(u32),
}

impl Shape {
    #[inline(never)]
    fn new(letter: u8, size: u8) -> Self {
        match letter {
            b'c' => Self::Circle(size.into()),
            b's' => Self::Square(size.into()),
            _ => Self::Point,
        }
    }

    #[inline(never)]
    fn radius(&self) -> u32 {
        let Self::Circle(radius) = self else {
            panic!("only a circle has a radius");
        };
        *radius
    }
}

#[inline(never)]
fn print_area(shape: &Shape) {
    let radius = shape.radius(); // cause: area
    println!("area {}", 3 * radius * radius);
}

#[inline(never)]
fn print_width(shape: &Shape) {
    let radius = shape.radius(); // cause: width
    println!("width {}", 2 * radius);
}

fn main() {
    let mut request = [0; 3];
    while std::io::stdin().read_exact(&mut request).is_ok() {
        let shape = Shape::new(request[1], request[2]);
        if request[0] == b'a' {
            print_area(&shape); // cause: area
        } else {
            print_width(&shape); // cause: width
        }
    }
}
