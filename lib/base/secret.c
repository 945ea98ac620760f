#include <hermes/secret.h>

#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

/* Blocks come in CLASSES sizes from 64 bytes to 768 KiB, each 1.5 or 1.33 times the last. Anything larger has a mapping
 * of its own. Pooled memory is reused but never returned to the system. */
enum {
    CLASSES = 28,
    CHUNK_SIZE = 16 * 1024
};

enum pool {
    POOL_INHERITED,
    POOL_WIPED_ON_FORK,
    POOLS
};

/* A header of zeros is what a forked child finds in the wiped pool: an empty list, or a block with nothing to do. */
struct header {
    union {
        size_t size;         /* in use: what the caller asked for */
        struct header *next; /* on a free list */
    };
    uint8_t in_use;
    uint8_t pool;
    uint8_t size_class;
} __attribute__((aligned(16)));

struct chunk {
    struct chunk *next;
    void *start;
    size_t size;
};

static struct header *free_lists[POOLS][CLASSES];
static struct chunk *chunks;
static pid_t chunks_locked_by;
static atomic_bool lock_refused;

/* Holds the owner's process id rather than a flag, so that a child can take a lock that a thread of its parent held at
 * the fork. Each list changes by one final store, so the child finds it whole. A mutex would need pthread_atfork, and
 * the provider must not install handlers in its host. */
static _Atomic pid_t pool_lock;

static void lock_pages(void *start, size_t size)
{
    if (mlock(start, size) != 0)
        lock_refused = true;
}

static void pool_enter(void)
{
    pid_t self = getpid();

    while (atomic_exchange_explicit(&pool_lock, self, memory_order_acquire) == self)
        sched_yield();
    if (chunks_locked_by != self) { /* a child inherits the pages but not their locks */
        for (const struct chunk *chunk = chunks; chunk; chunk = chunk->next)
            lock_pages(chunk->start, chunk->size);
        chunks_locked_by = self;
    }
}

static void pool_leave(void)
{
    atomic_store_explicit(&pool_lock, 0, memory_order_release);
}

static size_t class_size(unsigned size_class)
{
    return (size_t)(size_class % 2 ? 96 : 64) << (size_class / 2);
}

static void *map_pages(enum pool pool, size_t size)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (start == MAP_FAILED)
        return NULL;
    if (madvise(start, size, MADV_DONTDUMP) != 0 ||
        (pool == POOL_WIPED_ON_FORK && madvise(start, size, MADV_WIPEONFORK) != 0)) {
        munmap(start, size);
        return NULL;
    }
    lock_pages(start, size);
    return start;
}

static void push(struct header **list, struct header *block)
{
    block->next = *list;
    atomic_thread_fence(memory_order_release);
    *list = block;
}

static void refill(enum pool pool, unsigned size_class)
{
    size_t block_size = class_size(size_class);
    size_t size = block_size > CHUNK_SIZE ? block_size : CHUNK_SIZE;
    struct chunk *chunk = malloc(sizeof *chunk);
    uint8_t *start = chunk ? map_pages(pool, size) : NULL;

    if (!start) {
        free(chunk);
        return;
    }
    *chunk = (struct chunk){.next = chunks, .start = start, .size = size};
    atomic_thread_fence(memory_order_release);
    chunks = chunk;
    for (size_t offset = 0; offset + block_size <= size; offset += block_size) {
        ASAN_POISON_MEMORY_REGION(start + offset + sizeof(struct header), block_size - sizeof(struct header));
        push(&free_lists[pool][size_class], (struct header *)(start + offset));
    }
}

static struct header *pop(enum pool pool, unsigned size_class)
{
    struct header **list = &free_lists[pool][size_class];

    pool_enter();
    if (!*list)
        refill(pool, size_class);
    struct header *block = *list;
    if (block)
        *list = block->next;
    pool_leave();
    return block;
}

static void *allocate(enum pool pool, size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;

    size_t total = sizeof(struct header) + size;
    unsigned size_class = 0;
    while (size_class < CLASSES && class_size(size_class) < total)
        size_class++;

    struct header *block = size_class < CLASSES ? pop(pool, size_class) : map_pages(pool, total);
    if (!block)
        return NULL;
    *block = (struct header){.size = size, .in_use = 1, .pool = (uint8_t)pool, .size_class = (uint8_t)size_class};
    ASAN_UNPOISON_MEMORY_REGION(block + 1, size);
    return block + 1;
}

void *hermes_secret_alloc(size_t size)
{
    return allocate(POOL_INHERITED, size);
}

void *hermes_secret_alloc_wipe_on_fork(size_t size)
{
    return allocate(POOL_WIPED_ON_FORK, size);
}

void hermes_secret_free(void *block)
{
    if (!block)
        return;

    struct header *header = (struct header *)block - 1;
    if (!header->in_use)
        return;
    explicit_bzero(block, header->size);
    if (header->size_class == CLASSES) {
        munmap(header, sizeof *header + header->size);
        return;
    }
    ASAN_POISON_MEMORY_REGION(block, header->size);
    header->in_use = 0;
    pool_enter();
    push(&free_lists[header->pool][header->size_class], header);
    pool_leave();
}

bool hermes_secret_all_locked(void)
{
    return !lock_refused;
}

__attribute__((noinline)) void hermes_secret_wipe_stack(void)
{
    uint8_t below[16 * 1024];

    explicit_bzero(below, sizeof below);
}
