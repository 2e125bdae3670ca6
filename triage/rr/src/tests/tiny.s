# A program whose bytes are the same on every machine, so that exchanges recorded with rr fit it.
# With the input "n" it reads through a cleared pointer. With "d" it divides by the next byte.

        .text
        .globl _start
        .type _start, @function
_start:
        .cfi_startproc
        .cfi_undefined %rip
        lea     stack_top(%rip), %rsp
        xor     %eax, %eax
        xor     %edi, %edi
        lea     input(%rip), %rsi
        mov     $8, %edx
        syscall
        lea     divisor(%rip), %rax
        mov     %rax, pointer(%rip)
        cmpb    $'n', input(%rip)
        jne     1f
        call    clear
1:      call    divide
        mov     $231, %eax
        xor     %edi, %edi
        syscall
        .cfi_endproc
        .size _start, . - _start

        .type clear, @function
clear:
        .cfi_startproc
        movq    $0, pointer(%rip)           # cause: null
        ret
        .cfi_endproc
        .size clear, . - clear

        .type divide, @function
divide:
        .cfi_startproc
        movzbl  input+1(%rip), %ecx         # cause: zero
        mov     pointer(%rip), %rdi
        mov     %ecx, (%rdi)
        mov     $100, %eax
        xor     %edx, %edx
        div     %ecx
        ret
        .cfi_endproc
        .size divide, . - divide

        .bss
input:  .skip 8
pointer: .skip 8
divisor: .skip 8
        .skip 4096 - 24 - 16
stack_top: .skip 16

        .section .note.GNU-stack, "", @progbits
