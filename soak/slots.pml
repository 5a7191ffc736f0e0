/* The slot protocol of native/recorder.c, lanes.c and slow_path.c, with the letters of
   docs/how-it-works/lanes.md. Each statement is one access to memory, in one order for all; but the
   processor may hold a store back behind later loads, so the announcement may arrive late.

   OWNED:  two writers and a reader share an owned lane.
   SHARED: two writers and a reader share the shared lane.
   Each NO_... leaves one step out, and must make an assertion fail. */

#define SLOTS   2
#define NOBODY  0
#define CLAIMED 3
#define EMPTY   0
#define BUSY    1
#define DONE    2

byte next_order = 1, head;
byte front[SLOTS], back[SLOTS]; /* a whole record has its order number in both */

#ifdef OWNED

byte owner, inside;
bool writing[3];

inline announcement_arrives() {
#ifdef NO_ANNOUNCEMENT
    skip
#else
    writing[me] = true
#endif
}

/* claim_lane */
inline claim() {
    former = owner;
    if
    :: former == me
    :: former != me ->
        if
        :: former == CLAIMED || writing[former] -> goto leave
        :: else
        fi;
        atomic {
            if
            :: owner == former -> owner = CLAIMED; announcement_arrives() /* a swap is a fence */
            :: else -> goto leave
            fi
        };
#ifndef NO_SECOND_LOOK
        if
        :: writing[former] -> owner = former; goto leave
        :: else
        fi;
#endif
        owner = me
    fi
}

active [2] proctype writer() {
    byte me = _pid + 1, left = RECORDS, former, order, index;
    do
    :: left == 0 -> break
    :: left > 0 ->
        left--;
        if                                                   /* A */
        :: announcement_arrives()
        :: skip
        fi;
        claim();
#ifndef NO_FENCE
        announcement_arrives();
#endif
        atomic { order = next_order; next_order++ };         /* B */
#ifndef NO_OWNER_CHECK
        if                                                   /* C */
        :: owner != me -> goto leave
        :: else
        fi;
#endif
        announcement_arrives();                              /* before any later store */
        atomic { inside++; assert(inside == 1) };
        index = head;
        assert(index == 0 || front[(index - 1) % SLOTS] < order);
#ifdef NO_LATE_HEAD
        head = index + 1;
#endif
        front[index % SLOTS] = order;
        back[index % SLOTS] = order;
        atomic { head = index + 1; inside-- };               /* D */
leave:  atomic { writing[me] = false; former = 0; order = 0; index = 0 } /* E */
    od
}

/* frec_read_slot. Run at any moment without interruption, it is also a debugger or a core. */
active proctype reader() {
    byte index, first, second;
end:
    atomic { head > 0 -> index = head - 1 };
    first = front[index % SLOTS];
    second = back[index % SLOTS];
#ifndef NO_SECOND_HEAD
    if
    :: index + SLOTS > head -> assert(first == second && first != 0)
    :: else
    fi
#else
    assert(first == second && first != 0)
#endif
}

#else

byte state[SLOTS], stamp[SLOTS]; /* stamp: one more than the index that the slot was filled for */

/* write_shared and claim_slot, for one attempt at each record */
active [2] proctype writer() {
    byte left = RECORDS, order, index, seen;
    do
    :: left == 0 -> break
    :: left > 0 ->
        left--;
        atomic { order = next_order; next_order++ };
        atomic { index = head; head++ };
        seen = state[index % SLOTS];
        atomic {
            if
#ifndef NO_BUSY_MARK
            :: seen == BUSY || state[index % SLOTS] != seen -> goto next
#endif
            :: else -> state[index % SLOTS] = BUSY
            fi
        };
#ifndef NO_LAP_CHECK
        if
        :: head - index > SLOTS -> state[index % SLOTS] = seen; goto next
        :: else
        fi;
#endif
        atomic {
            assert(stamp[index % SLOTS] <= index); /* no newer record is overwritten */
            stamp[index % SLOTS] = index + 1;
            front[index % SLOTS] = order
        };
        back[index % SLOTS] = order;
        state[index % SLOTS] = DONE;
next:   atomic { order = 0; index = 0; seen = 0 }
    od
}

/* copy_shared_slot */
active proctype reader() {
    byte first, second;
end:
    state[0] == DONE;
    first = front[0];
    second = back[0];
#ifndef NO_SECOND_READING
    if
    :: state[0] != DONE -> goto discard
    :: else
    fi;
    if
    :: front[0] != first -> goto discard
    :: else
    fi;
    if
    :: back[0] != second -> goto discard
    :: else
    fi;
#endif
    assert(first == second);
discard:
    skip
}

#endif
