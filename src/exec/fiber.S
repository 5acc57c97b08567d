/*
 * A suspended fiber's stack pointer points at the address where it goes on, and the code there
 * restores whatever that fiber saved. So compiled code can switch fibers in its own way.
 */
    .text
    .globl fiber_switch, fiber_start
    .hidden fiber_switch, fiber_start

/* void fiber_switch(void **saved, void *resumed) */
    .type fiber_switch, @function
fiber_switch:
    push %rbp
    push %rbx
    push %r12
    push %r13
    push %r14
    push %r15
    lea 1f(%rip), %rax
    push %rax
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    jmp *(%rsp)
1:  pop %rax
    pop %r15
    pop %r14
    pop %r13
    pop %r12
    pop %rbx
    pop %rbp
    ret
    .size fiber_switch, . - fiber_switch

/*
 * A new fiber's stack holds this address, a function and its argument. The function returns the
 * fiber that goes on, so that every call has its return and the CPU keeps predicting them.
 */
    .type fiber_start, @function
fiber_start:
    .cfi_startproc
    .cfi_undefined %rip
    mov 16(%rsp), %rdi
    call *8(%rsp)
    mov %rax, %rsp
    jmp *(%rsp)
    .cfi_endproc
    .size fiber_start, . - fiber_start

    .section .note.GNU-stack, "", @progbits
