SECTIONS {
  .text 0 : { *(.text.measure_0) *(.text*) }
  .data 0x20000 : { *(.data*) *(.bss*) }
}
