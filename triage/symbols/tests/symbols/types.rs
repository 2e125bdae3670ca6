//! Names, sizes and fields of C's types.

use crate::harness::Build;
use rootward_symbols::{Selector, Shape, Type};

/// The path as source code spells it, and the type that it ends at.
pub fn path(ty: &Type, offset: u64, size: u64) -> String {
    let parts = ty.path_to(offset, size);
    let selectors = parts.iter().map(|part| match &part.selector {
        Selector::Field(name) => format!(".{name}"),
        Selector::Index(index) => format!("[{index}]"),
    });
    selectors
        .chain(parts.last().map(|last| format!(": {}", last.ty.name())))
        .collect()
}

#[test]
fn offsets_become_fields_and_elements() {
    for compiler in ["gcc -g", "gcc -gdwarf-4", "gcc -gdwarf-2", "clang -g"] {
        let build = Build::shapes(compiler);
        let crash = build.crash();
        let pointer = crash.variable(&crash.frames()[0], "img").ty.unwrap();
        let image = pointer.pointee().unwrap();
        assert_eq!((pointer.shape(), pointer.size()), (Shape::Pointer, Some(8)));
        assert_eq!((image.shape(), image.size()), (Shape::Struct, Some(64)));
        for (offset, size, expected) in [
            (0, 8, ".pixels: int *"),
            (32, 1, ".tag: char"),
            (32, 4, ".ratio: float"),
            (40, 1, ".low: unsigned int"),
            (42, 1, ".high: unsigned int"),
            (44, 4, ""),
            (48, 8, ".filter: int (*)()"),
            (56, 8, ".vault: struct vault *"),
            (70, 1, ".tail[6]: char"),
        ] {
            assert_eq!(path(&image, offset, size), expected, "{compiler}");
        }

        assert!(path(&image, 26, 2).starts_with(".corners[1][1].y: short"));
        let corner: Vec<_> = image
            .path_to(26, 2)
            .iter()
            .map(|part| (part.owner.name(), part.offset))
            .collect();
        let expected = [
            ("struct image", 8),
            ("Point[2][3]", 20),
            ("Point[3]", 24),
            ("Point", 26),
        ];
        assert_eq!(
            corner,
            expected.map(|(owner, offset)| (owner.to_owned(), offset))
        );

        let wide = image.path_to(32, 8).remove(0);
        assert_eq!(
            (wide.owner.shape(), wide.ty.shape()),
            (Shape::Union, Shape::Signed)
        );

        // Only another unit defines this struct.
        let vault = image.path_to(56, 8)[0].ty.pointee().unwrap();
        assert_eq!(
            [path(&vault, 8, 8), path(&vault, 16, 8)],
            [".key: char *", ""]
        );
    }
}
