/* A Spin model of one direction of a ring (src/shm/write.c, read.c, watch.c and doorbell.c) and the core's sleep, on CPUs with
 * store buffers (TSO). The writer sends PACKETS packets through SLOTS slots. Either side may sleep whenever it finds
 * nothing to do, and the reader may stop watching the ring. A lost wake-up is a state in which both are stuck.
 *
 * -DMEMBARRIER: the heavy fence also drains the other CPU's buffer, and the light one does nothing.
 * -DBUG_...: leaves out one step, to show that the check can fail. */
#define SLOTS 2
#define PACKETS 4

#define WRITER 0
#define READER 1
#define AWAKE 0
#define ASLEEP 1
#define WANTING_ROOM 2

/* Addresses */
#define STAMP(slot) (slot)
#define DATA(slot) (SLOTS + slot)
#define SLOTS_READ (2 * SLOTS)
#define WATCHED (2 * SLOTS + 1)
#define KNOCKED (2 * SLOTS + 2)
#define SLEEP(who) (2 * SLOTS + 3 + who)

byte memory[2 * SLOTS + 5];
bool doorbell[2];
chan buffer[2] = [3] of {byte, byte};

/* Neither side loads a word while its own store to that word is buffered, so no forwarding is needed. */
inline store(who, address, value) { buffer[who] ! address, value }
inline fence(who) { empty(buffer[who]) }

active [2] proctype drain()
{
    byte address, value;
end:
    do
    :: atomic { buffer[_pid] ? address, value; memory[address] = value; address = 0; value = 0 }
    od
}

inline fence_heavy(who)
{
    fence(who);
#ifdef MEMBARRIER
    fence(1 - who);
#endif
}

inline fence_light(who)
{
#if defined(MEMBARRIER) || defined(BUG_NO_FENCE)
    skip
#else
    fence(who)
#endif
}

inline doorbell_ring(who)
{
    atomic { fence(who); seen = memory[SLEEP(1 - who)]; memory[SLEEP(1 - who)] = AWAKE }
    if
    :: seen != AWAKE -> doorbell[1 - who] = true
    :: else
    fi
}

inline arm(who, how)
{
    doorbell[who] = false;
    store(who, SLEEP(who), how);
    fence_heavy(who)
}

active proctype writer()
{
    byte written, seen;
    bool armed, watched;
    do
    :: written == PACKETS -> break
    :: else ->
        seen = memory[SLOTS_READ];
        if
        :: written - seen < SLOTS ->
            armed = false;
            store(WRITER, DATA(written % SLOTS), written + 1);
            store(WRITER, STAMP(written % SLOTS), written + 1);
            written++;
            fence_light(WRITER);
            watched = memory[WATCHED];
            if
            :: !watched -> atomic { fence(WRITER); memory[KNOCKED] = 1 }
            :: else
            fi;
            if
            :: memory[SLEEP(READER)] != AWAKE -> doorbell_ring(WRITER)
            :: else
            fi
        :: else ->
            if
            :: armed -> doorbell[WRITER]; armed = false
            :: else -> arm(WRITER, WANTING_ROOM); armed = true
            fi
        fi
    od
}

active proctype reader()
{
    byte read, seen;
    bool armed, watching;
    do
    :: read == PACKETS -> break
    :: else ->
        if
        :: memory[KNOCKED] ->
            atomic { fence(READER); memory[KNOCKED] = 0 }
            watching = true;
            store(READER, WATCHED, 1)
        :: else
        fi;
        if
        :: watching -> /* a sweep */
            store(READER, WATCHED, 0);
            fence_heavy(READER);
#ifdef BUG_NO_LOOK_AFTER_SWEEP
            watching = false;
#else
            watching = memory[STAMP(read % SLOTS)] == read + 1;
#endif
            if
            :: watching -> store(READER, WATCHED, 1)
            :: else
            fi
        :: skip
        fi;
        if
        :: watching && memory[STAMP(read % SLOTS)] == read + 1 ->
            assert(memory[DATA(read % SLOTS)] == read + 1);
            armed = false;
            read++;
            store(READER, SLOTS_READ, read);
            fence_light(READER);
#ifndef BUG_NO_WAKE_FOR_ROOM
            if
            :: memory[SLEEP(WRITER)] == WANTING_ROOM -> doorbell_ring(READER)
            :: else
            fi
#endif
        :: else ->
            if
            :: armed -> doorbell[READER]; armed = false
            :: else ->
                arm(READER, ASLEEP);
#ifdef BUG_NO_LOOK_AFTER_ARM
                doorbell[READER]
#else
                armed = true
#endif
            fi
        fi
    od
}
