/*
 * void fiber_switch(void **saved, void *resumed)
 * Saves the caller's stack pointer and continues on another stack. A new fiber's stack holds six
 * registers, the fifth being the argument and the fourth the function, and then fiber_start.
 */
    .text
    .globl fiber_switch, fiber_start
    .hidden fiber_switch, fiber_start
    .type fiber_switch, @function
fiber_switch:
    push %rbp
    push %rbx
    push %r12
    push %r13
    push %r14
    push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15
    pop %r14
    pop %r13
    pop %r12
    pop %rbx
    pop %rbp
    ret
    .size fiber_switch, . - fiber_switch

    .type fiber_start, @function
fiber_start:
    .cfi_startproc
    .cfi_undefined %rip
    mov %rbx, %rdi
    call *%r12
    ud2
    .cfi_endproc
    .size fiber_start, . - fiber_start

    .section .note.GNU-stack, "", @progbits
