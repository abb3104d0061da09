/* Circular doubly linked lists whose nodes live inside their items. */
#ifndef UTIL_LIST_H
#define UTIL_LIST_H

#include "util/base.h"

struct list {
    struct list *next, *previous;
};

static inline void list_init(struct list *list)
{
    list->next = list->previous = list;
}

static inline bool list_empty(const struct list *list)
{
    return list->next == list;
}

static inline void list_append(struct list *list, struct list *node)
{
    node->previous = list->previous;
    node->next = list;
    list->previous->next = node;
    list->previous = node;
}

/* For a node that is not looked at again until it is appended. */
static inline void list_unlink(const struct list *node)
{
    struct list *previous = node->previous, *next = node->next;
    previous->next = next;
    next->previous = previous;
}

/* Leaves the node as an empty list, so list_empty() on it tells whether it is in one. */
static inline void list_remove(struct list *node)
{
    list_unlink(node);
    list_init(node);
}

/* Removes and returns the first node, or NULL. */
static inline struct list *list_pop(struct list *list)
{
    struct list *node = list->next;
    if (node == list)
        return NULL;
    list->next = node->next;
    node->next->previous = list;
    list_init(node);
    return node;
}

/* The body may remove `node`, but no other. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define list_each(node, head)                                                                                \
    for (struct list *node = (head)->next, *node##_next = node->next; node != (head);                        \
         node = node##_next, node##_next = node->next)
// NOLINTEND(bugprone-macro-parentheses)

#endif
