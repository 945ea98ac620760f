/* The lists of <sys/queue.h>, and what glibc leaves out. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

/* As TAILQ_FOREACH, but the body may remove the element that it is given. */
#define TAILQ_FOREACH_REMOVING(element, head, field)                         \
    for (__typeof__(TAILQ_FIRST(head)) next_ = TAILQ_FIRST(head), (element); \
         ((element) = next_) && (next_ = TAILQ_NEXT(element, field), true);)
