/* QEMU's micro:bit, given only `ram_bytes` of its RAM. The stack has what the data leaves, and lies
 * below it, so that an overflow is a fault. There is no heap: a call to malloc would not link. */
MEMORY {
    flash (rx) : ORIGIN = 0, LENGTH = 248K
    ram (rw) : ORIGIN = 0x20000000, LENGTH = 16K
}

board_storage = 248K;
board_settings = 252K;
stack_bottom = ORIGIN(ram);

ENTRY(board_reset)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text* .rodata*) . = ALIGN(4); } > flash
    /DISCARD/ : { *(.ARM.exidx*) }

    stack_top = (ORIGIN(ram) + ram_bytes - SIZEOF(.data) - SIZEOF(.bss)) & ~7;
    .data stack_top : { *(.data*) . = ALIGN(8); } > ram AT > flash
    data_end = stack_top + SIZEOF(.data);
    .bss data_end : { *(.bss* COMMON) . = ALIGN(8); bss_end = .; } > ram
    data_image = LOADADDR(.data);
}
