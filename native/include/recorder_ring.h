// Generic rings, with the interface of c3d/recorder. This file and recorder_ring.c stand alone.
#ifndef RECORDER_RING_H
#define RECORDER_RING_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RECORDER_RING_MAYBE_UNUSED __attribute__((unused))

// ---------------------------------------------------------------- rings of any item

#ifdef __cplusplus
extern "C" {
#endif

typedef uintptr_t ringidx_t;

// The items follow directly. Indices only grow; item i is at i % size.
typedef struct recorder_ring {
    size_t size, item_size;
    ringidx_t reader;   // the cursor of readers that bring none
    ringidx_t writer;   // items reserved
    ringidx_t commit;   // items finished
    ringidx_t overflow; // items that readers skipped
} recorder_ring_t, *recorder_ring_p;

typedef bool (*recorder_ring_block_fn)(recorder_ring_p ring, ringidx_t from, ringidx_t to);

recorder_ring_p recorder_ring_init(recorder_ring_p ring, size_t size, size_t item_size);
#ifndef RECORDER_STANDALONE
// Null when there is no memory.
recorder_ring_p recorder_ring_new(size_t size, size_t item_size);
void recorder_ring_delete(recorder_ring_p ring);
#endif

// Everywhere, a null cursor means the ring's own `reader`.
size_t recorder_ring_readable(recorder_ring_p ring, ringidx_t *cursor);
size_t recorder_ring_writable(recorder_ring_p ring);
// The oldest unread item, or null.
void *recorder_ring_peek(recorder_ring_p ring);

// Returns the number of items read. Either callback may be null, which is like returning false.
//   on_short(ring, cursor, cursor + count)  too few are finished. True: "I waited, take them all".
//   on_lapped(ring, cursor, oldest)         true reads from the cursor anyway; false skips ahead.
size_t recorder_ring_read(recorder_ring_p ring, void *out, size_t count, ringidx_t *cursor,
                          recorder_ring_block_fn on_short, recorder_ring_block_fn on_lapped);

// Returns the number of items written; `*start` gets the index of the first.
//   on_full(ring, writer, writer + count)  true or null overwrites; false writes what fits.
//   on_commit(ring, commit, start)         an earlier write is unfinished. True tries again.
ringidx_t recorder_ring_write(recorder_ring_p ring, const void *in, size_t count,
                              recorder_ring_block_fn on_full, recorder_ring_block_fn on_commit,
                              ringidx_t *start);

#ifdef __cplusplus
}
#define RECORDER_RING_CAST_(type, value) reinterpret_cast<type>(value)
#define RECORDER_RING_EMPTY_(Type, Size)                                                           \
    {                                                                                              \
        {Size, sizeof(Type), 0, 0, 0, 0},                                                          \
        {                                                                                          \
        }                                                                                          \
    }
#else
#define RECORDER_RING_CAST_(type, value) ((type)(value))
#define RECORDER_RING_EMPTY_(Type, Size) {.ring = {Size, sizeof(Type), 0, 0, 0, 0}}
#endif

#define RECORDER_RING_INLINE_ static __inline__ RECORDER_RING_MAYBE_UNUSED

// NOLINTBEGIN(bugprone-macro-parentheses): types cannot be put in parentheses

// ---------------------------------------------------------------- a typed global ring

#define RECORDER_RING_DECLARE(Name, Type, Size)                                                    \
    struct Name##_ring {                                                                           \
        recorder_ring_t ring;                                                                      \
        Type data[Size];                                                                           \
    };                                                                                             \
    extern struct Name##_ring Name;                                                                \
    RECORDER_RING_INLINE_ size_t Name##_readable(void)                                             \
    {                                                                                              \
        return recorder_ring_readable(&Name.ring, NULL);                                           \
    }                                                                                              \
    RECORDER_RING_INLINE_ size_t Name##_writable(void)                                             \
    {                                                                                              \
        return recorder_ring_writable(&Name.ring);                                                 \
    }                                                                                              \
    RECORDER_RING_INLINE_ Type *Name##_peek(void)                                                  \
    {                                                                                              \
        return RECORDER_RING_CAST_(Type *, recorder_ring_peek(&Name.ring));                        \
    }                                                                                              \
    RECORDER_RING_INLINE_ size_t Name##_read(Type *out_, ringidx_t count_)                         \
    {                                                                                              \
        return recorder_ring_read(&Name.ring, out_, count_, NULL, NULL, NULL);                     \
    }                                                                                              \
    RECORDER_RING_INLINE_ size_t Name##_write(Type const *in_, ringidx_t count_)                   \
    {                                                                                              \
        return recorder_ring_write(&Name.ring, in_, count_, NULL, NULL, NULL);                     \
    }                                                                                              \
    RECORDER_RING_INLINE_ size_t Name##_block_read(Type *out_, size_t count_, ringidx_t *cursor_,  \
                                                   recorder_ring_block_fn on_short_,               \
                                                   recorder_ring_block_fn on_lapped_)              \
    {                                                                                              \
        return recorder_ring_read(&Name.ring, out_, count_, cursor_, on_short_, on_lapped_);       \
    }                                                                                              \
    RECORDER_RING_INLINE_ size_t Name##_block_write(                                               \
        Type const *in_, size_t count_, recorder_ring_block_fn on_full_,                           \
        recorder_ring_block_fn on_commit_, ringidx_t *start_)                                      \
    {                                                                                              \
        return recorder_ring_write(&Name.ring, in_, count_, on_full_, on_commit_, start_);         \
    }

#define RECORDER_RING_DEFINE(Name, Type, Size)                                                     \
    struct Name##_ring Name = RECORDER_RING_EMPTY_(Type, Size);

// ---------------------------------------------------------------- a type of ring on the heap

#define RECORDER_RING_TYPE_DECLARE(Ring, Type)                                                     \
    typedef struct Ring {                                                                          \
        recorder_ring_t ring;                                                                      \
    } Ring;                                                                                        \
    typedef bool (*Ring##_block_fn)(Ring *, ringidx_t, ringidx_t);                                 \
    RECORDER_RING_INLINE_ Ring *Ring##_new(size_t size_)                                           \
    {                                                                                              \
        return RECORDER_RING_CAST_(Ring *, recorder_ring_new(size_, sizeof(Type)));                \
    }                                                                                              \
    RECORDER_RING_INLINE_ void Ring##_delete(Ring *self_)                                          \
    {                                                                                              \
        recorder_ring_delete(RECORDER_RING_CAST_(recorder_ring_p, self_));                         \
    }                                                                                              \
    RECORDER_RING_INLINE_ Type *Ring##_peek(Ring *self_)                                           \
    {                                                                                              \
        return RECORDER_RING_CAST_(Type *, recorder_ring_peek(&self_->ring));                      \
    }                                                                                              \
    RECORDER_RING_INLINE_ size_t Ring##_readable(Ring *self_)                                      \
    {                                                                                              \
        return recorder_ring_readable(&self_->ring, NULL);                                         \
    }                                                                                              \
    RECORDER_RING_INLINE_ size_t Ring##_writable(Ring *self_)                                      \
    {                                                                                              \
        return recorder_ring_writable(&self_->ring);                                               \
    }                                                                                              \
    RECORDER_RING_INLINE_ size_t Ring##_read(Ring *self_, Type *out_, size_t count_,               \
                                             ringidx_t *cursor_, Ring##_block_fn on_short_,        \
                                             Ring##_block_fn on_lapped_)                           \
    {                                                                                              \
        return recorder_ring_read(&self_->ring, out_, count_, cursor_,                             \
                                  RECORDER_RING_CAST_(recorder_ring_block_fn, on_short_),          \
                                  RECORDER_RING_CAST_(recorder_ring_block_fn, on_lapped_));        \
    }                                                                                              \
    RECORDER_RING_INLINE_ size_t Ring##_write(Ring *self_, Type const *in_, size_t count_,         \
                                              Ring##_block_fn on_full_,                            \
                                              Ring##_block_fn on_commit_, ringidx_t *start_)       \
    {                                                                                              \
        return recorder_ring_write(                                                                \
            &self_->ring, in_, count_, RECORDER_RING_CAST_(recorder_ring_block_fn, on_full_),      \
            RECORDER_RING_CAST_(recorder_ring_block_fn, on_commit_), start_);                      \
    }

// NOLINTEND(bugprone-macro-parentheses)

#endif

// ---------------------------------------------------------------- atomics, on integer lvalues

// Outside the guard, as in recorder.h.
#if !defined(FLIGHTREC_NO_LOWER_CASE_) && !defined(recorder_ring_load)
#ifdef RECORDER_NO_ATOMICS
#define recorder_ring_fetch_add(place, amount)                                                     \
    __extension__({                                                                                \
        __typeof__(place) *recorder_ring_place_ = &(place);                                        \
        __typeof__(place) recorder_ring_old_ = *recorder_ring_place_;                              \
        *recorder_ring_place_ = recorder_ring_old_ + (amount);                                     \
        recorder_ring_old_;                                                                        \
    })
#define recorder_ring_add_fetch(place, amount) ((place) += (amount))
#define recorder_ring_compare_exchange(place, expected, value)                                     \
    ((place) == (expected) ? ((place) = (value), true) : ((expected) = (place), false))
#define recorder_ring_load(place) (place)
#define recorder_ring_store(place, value) ((void)((place) = (value)))
#else
#define recorder_ring_fetch_add(place, amount)                                                     \
    __atomic_fetch_add(&(place), amount, __ATOMIC_ACQ_REL)
#define recorder_ring_add_fetch(place, amount)                                                     \
    __atomic_add_fetch(&(place), amount, __ATOMIC_ACQ_REL)
#define recorder_ring_compare_exchange(place, expected, value)                                     \
    __atomic_compare_exchange_n(&(place), &(expected), value, false, __ATOMIC_ACQ_REL,             \
                                __ATOMIC_ACQUIRE)
#define recorder_ring_load(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define recorder_ring_store(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#endif
#endif
