/* Loads, stores and fences. */
#include "exec/translate.h"

enum {
    MAX_ACCESS_BYTES = 128,
};

static bool one_lane_at_a_time(Warp *warp, const Step *step)
{
    const Inst *inst = &step->inst;
    unsigned size = type_bits(inst->type) / 8;
    FOR_EACH_LANE_IN (lane, warp->active) {
        Access access = lane_access(warp, step, lane);
        uint8_t bytes[MAX_ACCESS_BYTES + sizeof(uint64_t)];
        for (unsigned e = 0; access.writes && e < inst_access_elements(inst); e++) {
            memcpy(bytes + e * size, &(uint64_t){warp_get(warp, step, 1 + e, lane)},
                   sizeof(uint64_t));
        }
        if (!lane_copy(warp, step, lane, &access, &warp->block->tlb[step->tlb_index], bytes)) {
            return false;
        }
        for (unsigned e = 0; !access.writes && e < inst_access_elements(inst); e++) {
            uint64_t value;
            memcpy(&value, bytes + e * size, sizeof value);
            warp_set(warp, step, e, lane, type_extend(inst->type, value));
        }
    }
    return true;
}

/* A vector that others may watch must be read or written in one piece. */
INLINE bool translate_together(const Warp *warp, const Step *step, Gathering *gathering)
{
    bool indivisible = step->inst.flags & FLAGS_STRONG && inst_access_elements(&step->inst) > 1;
    return !indivisible && translate_warp(warp, step, gathering);
}

INLINE uint64_t read_as(Type type, const uint8_t *memory)
{
    switch (type_bits(type)) {
    case 8:
        return type_extend(type, *memory);
    case 16:
        return type_extend(type, *(const uint16_t *)memory);
    case 32:
        return *(const uint32_t *)memory;
    default:
        return *(const uint64_t *)memory;
    }
}

INLINE void write_as(Type type, uint8_t *memory, uint64_t value)
{
    switch (type_bits(type)) {
    case 8:
        *memory = value;
        break;
    case 16:
        *(uint16_t *)memory = value;
        break;
    case 32:
        *(uint32_t *)memory = value;
        break;
    default:
        *(uint64_t *)memory = value;
    }
}

INLINE uint64_t read_local(const Warp *warp, Type type, unsigned lane, uint32_t address)
{
    const uint8_t *memory = local_byte(warp, lane, address);
    if (type_bits(type) < 64) {
        return read_as(type, memory);
    }
    return read_as(TYPE_U32, memory) | read_as(TYPE_U32, memory + LOCAL_ROW_BYTES) << 32;
}

INLINE void write_local(const Warp *warp, Type type, unsigned lane, uint32_t address,
                        uint64_t value)
{
    uint8_t *memory = local_byte(warp, lane, address);
    write_as(type_bits(type) < 64 ? type : TYPE_U32, memory, value);
    if (type_bits(type) == 64) {
        write_as(TYPE_U32, memory + LOCAL_ROW_BYTES, value >> 32);
    }
}

INLINE void load_element(Warp *warp, const Step *step, const Gathering *gathering, Type type,
                         unsigned element)
{
    RegisterClass class = type_class(type);
    unsigned size = type_bits(type) / 8;
    const uint8_t *host = gathering->host + element * size;
    const uint64_t *offsets = gathering->offsets;
    Lanes loaded;
    if (gathering->space == SPACE_LOCAL && gathering->same && size == 4) {
        memcpy(&loaded, local_byte(warp, 0, offsets[0] + element * size), LOCAL_ROW_BYTES);
    } else if (gathering->space == SPACE_LOCAL) {
        FOR_EACH_LANE (lane) {
            lane_set(&loaded, class, lane,
                     read_local(warp, type, lane, offsets[lane] + element * size));
        }
    } else if (gathering->same) {
        lanes_fill(warp_operand(warp, step, element), read_as(type, host + offsets[0]), class,
                   warp->active);
        return;
    } else if (gathering->consecutive && step->inst.result_count == 1) {
        FOR_EACH_LANE (lane) {
            lane_set(&loaded, class, lane, read_as(type, host + offsets[0] + lane * size));
        }
    } else {
        FOR_EACH_LANE (lane) {
            lane_set(&loaded, class, lane, read_as(type, host + offsets[lane]));
        }
    }
    lanes_commit(warp_operand(warp, step, element), &loaded, class, warp->active);
}

VECTORISED static bool load(Warp *warp, const Step *step)
{
    Gathering gathering;
    if (!translate_together(warp, step, &gathering)) {
        return one_lane_at_a_time(warp, step);
    }
    Type type = step->inst.type;
    for (unsigned e = 0; e < step->inst.result_count; e++) {
        if (type_bits(type) == 32) {
            load_element(warp, step, &gathering, TYPE_U32, e);
        } else if (type_bits(type) == 64) {
            load_element(warp, step, &gathering, TYPE_U64, e);
        } else if (type == TYPE_U8) {
            load_element(warp, step, &gathering, TYPE_U8, e);
        } else if (type == TYPE_S8) {
            load_element(warp, step, &gathering, TYPE_S8, e);
        } else if (type == TYPE_U16) {
            load_element(warp, step, &gathering, TYPE_U16, e);
        } else {
            load_element(warp, step, &gathering, TYPE_S16, e);
        }
    }
    return true;
}

/* Of lanes that write one address, the highest wins. */
INLINE void store_element(Warp *warp, const Step *step, const Gathering *gathering, Type type,
                          unsigned element)
{
    RegisterClass class = type_class(type);
    unsigned size = type_bits(type) / 8;
    uint8_t *host = gathering->host + element * size;
    const uint64_t *offsets = gathering->offsets;
    const void *values = warp_source(warp, step, 1 + element);
    if (gathering->space == SPACE_LOCAL && gathering->same && size == 4) {
        lanes_commit(local_byte(warp, 0, offsets[0] + element * size), values, CLASS_32,
                     warp->active);
    } else if (gathering->space == SPACE_LOCAL) {
        FOR_EACH_LANE_IN (lane, warp->active) {
            write_local(warp, type, lane, offsets[lane] + element * size,
                        lane_get(values, class, lane));
        }
    } else if (gathering->consecutive && step->inst.source_count == 2 && size >= 4) {
        memcpy(host + offsets[0], values, class_bytes(class));
    } else {
        FOR_EACH_LANE_IN (lane, warp->active) {
            write_as(type, host + offsets[lane], lane_get(values, class, lane));
        }
    }
}

VECTORISED static bool store(Warp *warp, const Step *step)
{
    Gathering gathering;
    if (!translate_together(warp, step, &gathering)) {
        return one_lane_at_a_time(warp, step);
    }
    unsigned bits = type_bits(step->inst.type);
    for (unsigned e = 0; e < inst_access_elements(&step->inst); e++) {
        if (bits == 32) {
            store_element(warp, step, &gathering, TYPE_U32, e);
        } else if (bits == 64) {
            store_element(warp, step, &gathering, TYPE_U64, e);
        } else if (bits == 8) {
            store_element(warp, step, &gathering, TYPE_U8, e);
        } else {
            store_element(warp, step, &gathering, TYPE_U16, e);
        }
    }
    return true;
}

/* A block's threads share a host thread, and x86 reorders only a load with an earlier store. */
static bool fence(G_GNUC_UNUSED Warp *warp, const Step *step)
{
    if (step->inst.flags & FLAG_SC && !(step->inst.flags & FLAG_CTA)) {
        atomic_thread_fence(memory_order_seq_cst);
    }
    return true;
}

static bool check_stack(Warp *warp, const Step *step)
{
    FOR_EACH_LANE_IN (lane, warp->active) {
        if (warp_get(warp, step, 0, lane) > warp->block->local_bytes) {
            return warp_fault(warp, step, lane, FAULT_STACK_OVERFLOW, 0,
                              "stack overflow (cudaLimitStackSize is %u bytes)",
                              warp->block->launch->stack_bytes);
        }
    }
    return true;
}

FAMILY(load_store, BIND_HANDLER(LOAD, load), BIND_HANDLER(STORE, store), BIND_HANDLER(FENCE, fence),
       BIND_HANDLER(STACK_CHECK, check_stack));
