SECTIONS {
    . = 0x401000;
    .text : { *(.text) }
    .eh_frame : { *(.eh_frame) }
    . = 0x402000;
    .bss : { *(.bss) }
}
