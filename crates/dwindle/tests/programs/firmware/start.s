	.text
	.globl	_start
	.type	_start, @function
_start:
	nop
	call	main
	.size	_start, . - _start
