#ifndef UTIL_SPIN_H
#define UTIL_SPIN_H

/* Tells the CPU that this is a wait loop, which spares a sibling hardware thread. */
static inline void spin_pause(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

#endif
