# A program whose bytes are the same on every machine, so that exchanges recorded with rr fit it.
# With the input "n" it writes through a cleared pointer. With "d" it divides by the next byte.
# The tests know its places by their labels.

        .text
        .globl _start
_start:
        lea     stack_top(%rip), %rsp
        xor     %eax, %eax
        xor     %edi, %edi
        lea     input(%rip), %rsi
        mov     $8, %edx
        syscall
after_read:
        xor     %ebx, %ebx
turn:
        inc     %ebx
        mov     %rbx, count(%rip)
after_count:
        cmp     $3, %ebx
        jne     turn

        # A write watchpoint of rr misses this store, and an access watchpoint stops at the load too.
        mov     %rbx, count(%rip)
after_same_count:
        mov     count(%rip), %rdx

        # Both calls arrive with the same registers, and no branch is counted between them.
        call    idle
after_first_call:
        call    idle
after_second_call:

        lea     divisor(%rip), %rax
        mov     %rax, pointer(%rip)
after_set:
        cmpb    $'n', input(%rip)
        jne     1f
        movq    $0, pointer(%rip)
after_clear:
        nop
1:      movzbl  input+1(%rip), %ecx
        mov     pointer(%rip), %rdi
store:
        mov     %ecx, (%rdi)
        mov     $100, %eax
        xor     %edx, %edx
divide:
        div     %ecx
exit:
        mov     $231, %eax
        xor     %edi, %edi
        syscall

idle:
        ret

        .bss
input:  .skip 8
count:  .skip 8
pointer: .skip 8
divisor: .skip 8
unused: .skip 8
        .skip 4096 - 40 - 16
stack_top: .skip 16

        .section .note.GNU-stack, "", @progbits
