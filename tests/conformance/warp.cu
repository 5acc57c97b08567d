// Shuffles, votes, matches and reductions, in whole warps and in groups of lanes.
#include "support/form_table.cuh"

inline Expected shuffled(const Form &f, Lane lane, int b, int c)
{
    int offset = b & 31, segment = c >> 8 & 31;
    int first = lane.id & segment, last = first | (c & 31 & ~segment);
    int source = f.has("up")     ? lane.id - offset
                 : f.has("down") ? lane.id + offset
                 : f.has("bfly") ? lane.id ^ offset
                                 : first | (offset & ~segment);
    bool valid = f.has("up") ? source >= last : source <= last;
    return {lane.warp[valid ? source : lane.id].operand[0], valid};
}

// The lanes whose given operand has the given value.
inline u32 lanes_with(Lane lane, int operand, u64 value)
{
    u32 mask = 0;
    for (int i = 0; i < 32; i++) {
        mask |= (u32)(lane.warp[i].operand[operand] == value) << i;
    }
    return mask;
}

inline Expected all_match(Lane lane, u32 members, u64 a)
{
    bool all = (lanes_with(lane, 0, a) & members) == members;
    return {all ? members : 0, all};
}

inline Wide reduced(const Form &f, Lane lane, u32 members, Wide total, Wide (*step)(Wide, Wide))
{
    for (int i = 0; i < 32; i++) {
        if (members >> i & 1 && i != lane.id) {
            total = step(total, extend(lane.warp[i].operand[0], 32, f.type.is_signed));
        }
    }
    return total;
}

// clang-format off
#define SHUFFLE_BY(name, offset, control)                                                          \
    FORM(name " a," #offset "," #control, name " r32|qp, a32, " #offset "," #control ", -1",       \
         shuffled(f, lane, offset, control), I32, PRED, I32)
#define SHUFFLE(name, whole, eighths)                                                              \
    FORM(name, name " r32|qp, a32, b32, c32, -1", shuffled(f, lane, b, c), I32, PRED, I32, COUNT, I32) \
    FORM(name " in place", "mov.b32 r32, a32;" name " r32, r32, b32, " #whole ", -1",              \
         shuffled(f, lane, b, whole).first, I32, NONE, I32, LANE)                                  \
    SHUFFLE_BY(name, 0, whole) SHUFFLE_BY(name, 1, whole) SHUFFLE_BY(name, 16, whole)              \
    SHUFFLE_BY(name, 35, whole) SHUFFLE_BY(name, 3, eighths) SHUFFLE_BY(name, 9, eighths)

#define REDUX(op, note, setup, members, step)                                                      \
    FORM("redux.sync" op note, setup "redux.sync" op " r32, a32, t32",                             \
         reduced(f, lane, members, a, [](Wide x, Wide y) { return step; }), I32, NONE, I32, PRED)
#define MATCH(T, K, note, setup, members)                                                          \
    FORM("match.any.sync" T note, setup "match.any.sync" T " r32," REG(a, K) ", t32",              \
         lanes_with(lane, 0, a) & members, I32, NONE, K, PRED, BYTE)                               \
    FORM("match.all.sync" T note, setup "match.all.sync" T " r32|qp," REG(a, K) ", t32",           \
         all_match(lane, members, a), I32, PRED, K, PRED, I32, PRED)
#define VOTE(name, R, note, setup, source, model)                                                  \
    FORM(name note, setup name " " REG(r, R) "," source ", t32", model, R, NONE, PRED, PRED, I32, PRED)
// `setup` leaves the member mask in t32.
#define COLLECTIVES(note, setup, members)                                                          \
    VOTE("vote.sync.all.pred", PRED, note, setup, "ap", !(lanes_with(lane, 0, 0) & members))       \
    VOTE("vote.sync.any.pred", PRED, note, setup, "ap", !!(lanes_with(lane, 0, 1) & members))      \
    VOTE("vote.sync.uni.pred", PRED, note, setup, "ap", !(lanes_with(lane, 0, !a) & members))      \
    VOTE("vote.sync.ballot.b32", I32, note, setup, "ap", lanes_with(lane, 0, 1) & members)         \
    VOTE("vote.sync.ballot.b32", I32, " !a" note, setup, "!ap", lanes_with(lane, 0, 0) & members)  \
    MATCH(".b32", I32, note, setup, members) MATCH(".b64", I64, note, setup, members)              \
    REDUX(".add.u32", note, setup, members, x + y) REDUX(".add.s32", note, setup, members, x + y)  \
    REDUX(".min.u32", note, setup, members, x < y ? x : y)                                         \
    REDUX(".min.s32", note, setup, members, x < y ? x : y)                                         \
    REDUX(".max.u32", note, setup, members, x > y ? x : y)                                         \
    REDUX(".max.s32", note, setup, members, x > y ? x : y)                                         \
    REDUX(".and.b32", note, setup, members, x & y) REDUX(".or.b32", note, setup, members, x | y)   \
    REDUX(".xor.b32", note, setup, members, x ^ y)

FORM_TABLE
{
    SHUFFLE("shfl.sync.up.b32", 0, 0x1800) SHUFFLE("shfl.sync.down.b32", 31, 0x181f)
    SHUFFLE("shfl.sync.bfly.b32", 31, 0x181f) SHUFFLE("shfl.sync.idx.b32", 31, 0x181f)
    COLLECTIVES("", "mov.b32 t32, -1;", FULL_WARP)
    // The predicate b splits the warp in two groups, which run the instruction side by side.
    COLLECTIVES(" in groups", "vote.sync.ballot.b32 t32, bp, -1; @!bp not.b32 t32, t32;",
                lanes_with(lane, 1, b))
}
// clang-format on

#include "support/form_main.cuh"
