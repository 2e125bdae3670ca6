//! ELF, DWARF and unwinding.
