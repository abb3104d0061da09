#include "type/layout.h"
#include "util/memory.h"
#include <string.h>

/* Longer lists are shared rather than copied into their parents, which keeps a description in proportion to
 * the constructors' arguments. */
enum { LONGEST_SPLICED_LIST = 4 };

struct piece piece_hold(struct piece piece)
{
    if (piece.shape)
        piece.shape->references++;
    return piece;
}

void piece_release(struct piece piece)
{
    struct shape *shape = piece.shape;
    if (!shape || --shape->references > 0)
        return;
    for (int64_t i = 0; i < (shape->starts ? shape->count : 1); i++)
        piece_release(shape->pieces[i]);
    free(shape->starts);
    free(shape);
}

static struct shape *shape_new(int64_t count, const struct piece *pieces, size_t piece_count)
{
    struct shape *shape = allocate_raw(sizeof *shape + piece_count * sizeof *pieces);
    *shape = (struct shape){.references = 1, .count = count};
    memcpy(shape->pieces, pieces, piece_count * sizeof *pieces);
    return shape;
}

struct piece piece_repeat(struct piece piece, int64_t count, uintptr_t stride)
{
    if (count == 0 || piece.size == 0) {
        piece_release(piece);
        return (struct piece){0};
    }
    struct piece whole = {piece.offset, count * piece.size, piece.shape};
    const struct shape *inner = piece.shape;
    if (count == 1 || (!inner && stride == (uintptr_t)piece.size))
        return whole;

    struct piece unit = {0, piece.size, piece.shape};
    if (inner && !inner->starts && stride == (uintptr_t)inner->count * inner->stride) {
        /* Each repeat goes on where the last one stopped, so two loops are one. */
        count *= inner->count;
        stride = inner->stride;
        unit = piece_hold(inner->pieces[0]);
        piece_release(piece);
    }
    whole.shape = shape_new(count, &unit, 1);
    whole.shape->stride = stride;
    return whole;
}

static void append_one(struct piece_list *list, struct piece piece)
{
    if (list->count > 0) {
        struct piece *last = &list->pieces[list->count - 1];
        if (!last->shape && !piece.shape && last->offset + (uintptr_t)last->size == piece.offset) {
            last->size += piece.size;
            return;
        }
    }
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 4;
        list->pieces = reallocate(list->pieces, list->capacity, sizeof piece);
    }
    list->pieces[list->count++] = piece;
}

void piece_append(struct piece_list *list, struct piece piece)
{
    const struct shape *shape = piece.shape;
    if (shape && shape->starts && shape->count <= LONGEST_SPLICED_LIST) {
        for (int64_t i = 0; i < shape->count; i++) {
            struct piece inner = piece_hold(shape->pieces[i]);
            inner.offset += piece.offset;
            append_one(list, inner);
        }
        piece_release(piece);
    } else if (piece.size > 0) {
        append_one(list, piece);
    }
}

static bool evenly_spaced(const struct piece *pieces, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (pieces[i].size != pieces[0].size || pieces[i].shape != pieces[0].shape ||
            pieces[i].offset - pieces[i - 1].offset != pieces[1].offset - pieces[0].offset)
            return false;
    return true;
}

struct piece piece_join(struct piece_list *list)
{
    const struct piece *pieces = list->pieces;
    size_t count = list->count;
    struct piece whole = {0};
    if (count == 1) {
        whole = pieces[0];
    } else if (count > 1 && evenly_spaced(pieces, count)) {
        for (size_t i = 1; i < count; i++)
            piece_release(pieces[i]);
        whole = piece_repeat(pieces[0], (int64_t)count, pieces[1].offset - pieces[0].offset);
    } else if (count > 1) {
        whole.shape = shape_new((int64_t)count, pieces, count);
        whole.shape->starts = allocate(count + 1, sizeof(int64_t));
        for (size_t i = 0; i < count; i++) {
            whole.size += pieces[i].size;
            whole.shape->starts[i + 1] = whole.size;
        }
    }
    free(list->pieces);
    return whole;
}
