/*
 * Loads and stores. Addresses with a pattern are checked once for each group and become plain
 * vector accesses; others are tested for being consecutive, and else gathered. Whatever fails a
 * check goes to the handler, which also fills the TLB and raises the faults.
 */
#include "jit/compiler/emitter.h"

enum {
    MAX_ELEMENTS = 8,
    MAX_PARTS = 8,
    HALF_WARP = WARP_SIZE / 2,
    /* Loading this many elements for each one used still beats a gather. */
    TOLERABLE_SPREAD = 4,
    CACHE_LINE = 64,
    PREFETCH_DISTANCE = 256,
    LARGEST_STEP = 1 << 30,
    LARGEST_SHARED_BYTES = 1 << 24,
};

typedef struct {
    const Inst *inst;
    Detour detour;
    unsigned element_bytes;
    unsigned elements;
    unsigned bytes; /* of one lane */
    LLVMTypeRef element_type;
    Ref start; /* of the span, in the instruction's space */
    Ref size;
    Ref host;
    Ref stored[MAX_ELEMENTS]; /* vectors */
} Site;

/* Each lane is at its group's offset in the span, plus its step. */
typedef struct {
    unsigned groups;
    Ref offsets[MAX_GROUPS];
    const int64_t *steps;
    int64_t displacement; /* kept apart, so that x86 can fold it into its addresses */
} Layout;

/* The bytes that some lanes reach, from their group's offset. */
typedef struct {
    int64_t first;
    int64_t end;
} Extent;

static Extent extent_of(const Site *site, const Layout *layout, unsigned parts, unsigned part)
{
    Extent extent = {INT64_MAX, INT64_MIN};
    for (unsigned lane = part * WARP_SIZE / parts; lane < (part + 1) * WARP_SIZE / parts; lane++) {
        extent.first = MIN(extent.first, layout->steps[lane]);
        extent.end = MAX(extent.end, layout->steps[lane] + site->bytes);
    }
    return extent;
}

/* The elements to load for an extent: a length that x86 has vectors for. */
static unsigned padded_length(const Site *site, Extent extent)
{
    unsigned length = (extent.end - extent.first) / site->element_bytes;
    return length > HALF_WARP ? (length + HALF_WARP - 1) / HALF_WARP * HALF_WARP
                              : 1U << g_bit_storage(2 * length - 1) >> 1;
}

/* The fewest runs of lanes that each lie close together; 0 if there are too many. */
static unsigned count_dense_parts(const Site *site, const Layout *layout)
{
    for (unsigned parts = MAX(layout->groups, 2); parts <= MAX_PARTS; parts *= 2) {
        int64_t widest =
            WARP_SIZE / parts * MAX(TOLERABLE_SPREAD * site->element_bytes, 2 * site->bytes);
        bool dense = true;
        for (unsigned p = 0; p < parts; p++) {
            Extent extent = extent_of(site, layout, parts, p);
            dense &= extent.end - extent.first <= widest;
        }
        if (dense) {
            return parts;
        }
    }
    return 0;
}

/* The fewest runs of lanes that are each consecutive; 0 if there are too many. */
static unsigned count_consecutive_parts(const Site *site, const Layout *layout)
{
    for (unsigned parts = layout->groups; parts <= MAX_PARTS; parts *= 2) {
        bool consecutive = true;
        FOR_EACH_LANE (lane) {
            unsigned first = group_start(parts, lane);
            consecutive &=
                layout->steps[lane] - layout->steps[first] == (lane - first) * site->bytes;
        }
        if (consecutive) {
            return parts;
        }
    }
    return 0;
}

static Ref part_pointer(Emitter *e, const Site *site, const Layout *layout, unsigned parts,
                        unsigned part, int64_t step)
{
    return byte_offset(e,
                       byte_offset(e, site->host, layout->offsets[part * layout->groups / parts]),
                       i64(step + layout->displacement));
}

/* Inactive lanes count too, so a load that passes needs no mask. */
static Ref layout_fits(Emitter *e, const Site *site, const Layout *layout)
{
    bool overreads = site->inst->op == OP_LOAD && site->inst->space != SPACE_SHARED;
    unsigned parts = overreads ? count_dense_parts(site, layout) : 0;
    Ref fits = LLVMConstAllOnes(I1);
    for (unsigned g = 0; g < layout->groups; g++) {
        Extent whole = extent_of(site, layout, layout->groups, g);
        for (unsigned p = g * parts / layout->groups; p < (g + 1) * parts / layout->groups; p++) {
            Extent own = extent_of(site, layout, parts, p);
            whole.end = MAX(whole.end,
                            own.first + (int64_t)(padded_length(site, own) * site->element_bytes));
        }
        Ref first = BUILD(Add, layout->offsets[g], i64(whole.first + layout->displacement));
        Ref room = INTRINSIC("llvm.usub.sat", site->size, i64(whole.end - whole.first - 1));
        fits = BUILD(And, fits, BUILD(ICmp, LLVMIntULT, first, room));
    }
    return fits;
}

/* Spans start on a page or are whole spaces, so an offset is aligned as its address is. */
static Ref is_aligned(Emitter *e, const Site *site, Ref offset)
{
    return compare(e, LLVMIntEQ, BUILD(And, offset, constant_like(offset, site->bytes - 1)), 0);
}

static Ref layout_is_aligned(Emitter *e, const Site *site, const Layout *layout)
{
    Ref all = i64(0);
    for (unsigned g = 0; g < layout->groups; g++) {
        all = BUILD(Or, all, BUILD(Add, layout->offsets[g], i64(layout->displacement)));
    }
    return is_aligned(e, site, all);
}

static Ref layout_pointers(Emitter *e, const Site *site, const Layout *layout)
{
    Ref steps = constant_lanes(I32, layout->steps, WARP_SIZE);
    if (layout->groups == 1) {
        return byte_offset(e, part_pointer(e, site, layout, 1, 0, 0), steps);
    }
    Value bases = {.shape = shape_regroup(shape_uniform(64), layout->groups), .class = CLASS_64};
    for (unsigned g = 0; g < layout->groups; g++) {
        bases.bases[g] = BUILD(Add, layout->offsets[g], i64(layout->displacement));
    }
    return byte_offset(e, site->host,
                       BUILD(Add, value_lanes(e, &bases), resize(e, steps, 64, true)));
}

static Ref element_pointers(Emitter *e, const Site *site, Ref pointers, unsigned element)
{
    return byte_offset(e, pointers, i64(element * site->element_bytes));
}

/* x86 gathers only words, so a narrower value is cut out of the word that holds it. */
static Ref gather_element(Emitter *e, const Site *site, Ref pointers, Ref lanes)
{
    if (site->element_bytes >= 4) {
        return gather(e, site->element_type, pointers, lanes);
    }
    Ref addresses = BUILD(PtrToInt, pointers, lanes_of(I64));
    Ref skipped = BUILD(And, addresses, constant_like(addresses, 3));
    Ref words = gather(e, I32, byte_offset(e, pointers, BUILD(Neg, skipped)), lanes);
    Ref bits = BUILD(Shl, resize(e, skipped, 32, false), constant_like(words, 3));
    return resize(e, BUILD(LShr, words, bits), 8 * site->element_bytes, false);
}

/* LLVM would spell a mask that the CPU lacks as 32 branches, so such stores take whole warps only.
 */
static Ref storing_lanes(Emitter *e, Site *site, bool maskable)
{
    if (maskable) {
        return mask_to_lanes(e, e->lanes);
    }
    expect_or_go_to(e, compare(e, LLVMIntEQ, e->lanes, UINT32_MAX), site->detour.slow);
    return LLVMConstAllOnes(lanes_of(I1));
}

static void access_scattered(Emitter *e, Site *site, Ref pointers)
{
    bool loads = site->inst->op == OP_LOAD;
    Ref lanes = storing_lanes(e, site, loads || (e->target.avx512 && site->element_bytes >= 4));
    Ref loaded[MAX_ELEMENTS];
    for (unsigned i = 0; i < site->elements; i++) {
        if (loads) {
            loaded[i] = gather_element(e, site, element_pointers(e, site, pointers, i), lanes);
        } else {
            scatter(e, site->stored[i], element_pointers(e, site, pointers, i), lanes);
        }
    }
    detour_arrive(e, &site->detour, loaded);
}

static void load_dense(Emitter *e, Site *site, const Layout *layout, unsigned parts)
{
    unsigned lanes = WARP_SIZE / parts;
    Ref pieces[MAX_ELEMENTS][MAX_PARTS];
    for (unsigned p = 0; p < parts; p++) {
        Extent extent = extent_of(site, layout, parts, p);
        LLVMTypeRef type = LLVMVectorType(site->element_type, padded_length(site, extent));
        Ref run = load_unaligned(e, type, part_pointer(e, site, layout, parts, p, extent.first));
        for (unsigned i = 0; i < site->elements; i++) {
            int64_t indices[WARP_SIZE];
            for (unsigned l = 0; l < lanes; l++) {
                indices[l] =
                    (layout->steps[p * lanes + l] - extent.first) / site->element_bytes + i;
            }
            pieces[i][p] = permute(e, run, NULL, indices, lanes);
        }
    }
    Ref loaded[MAX_ELEMENTS];
    for (unsigned i = 0; i < site->elements; i++) {
        loaded[i] = concatenate(e, pieces[i], parts);
    }
    detour_arrive(e, &site->detour, loaded);
}

static void store_consecutive(Emitter *e, Site *site, const Layout *layout, unsigned parts)
{
    Ref lanes =
        storing_lanes(e, site, e->target.avx512 || (e->target.fma && site->element_bytes >= 4));
    Ref all = concatenate(e, site->stored, site->elements);
    unsigned length = WARP_SIZE / parts * site->elements;
    for (unsigned p = 0; p < parts; p++) {
        unsigned first = p * WARP_SIZE / parts;
        int64_t owners[WARP_SIZE * MAX_ELEMENTS];
        int64_t indices[WARP_SIZE * MAX_ELEMENTS];
        for (unsigned i = 0; i < length; i++) {
            owners[i] = first + i / site->elements;
            indices[i] = owners[i] + i % site->elements * WARP_SIZE;
        }
        store_masked(e, permute(e, all, NULL, indices, length),
                     part_pointer(e, site, layout, parts, p, layout->steps[first]),
                     permute(e, lanes, NULL, owners, length));
    }
    detour_arrive(e, &site->detour, NULL);
}

/*
 * Later warps and blocks usually go on where this one ends. The CPU's own prefetcher loses such a
 * stream at each page, and among the many rows of a 2D grid.
 */
static void prefetch_ahead(Emitter *e, const Site *site, const Layout *layout, unsigned parts)
{
    for (unsigned p = 0; p < parts && site->inst->space == SPACE_GLOBAL; p++) {
        Extent extent = extent_of(site, layout, parts, p);
        for (int64_t step = extent.first;
             step < extent.end && extent.end - extent.first > site->bytes; step += CACHE_LINE) {
            Ref ahead = part_pointer(e, site, layout, parts, p, step + PREFETCH_DISTANCE);
            INTRINSIC("llvm.prefetch", ahead, i32(0), i32(3), i32(1));
        }
    }
}

static void access_layout(Emitter *e, Site *site, const Layout *layout)
{
    bool loads = site->inst->op == OP_LOAD;
    unsigned parts =
        loads ? count_dense_parts(site, layout) : count_consecutive_parts(site, layout);
    prefetch_ahead(e, site, layout, parts);
    if (!parts) {
        access_scattered(e, site, layout_pointers(e, site, layout));
    } else if (loads) {
        load_dense(e, site, layout, parts);
    } else {
        store_consecutive(e, site, layout, parts);
    }
}

/* Of lanes that write one address, the highest wins. */
static void access_one_address(Emitter *e, Site *site, Ref pointer)
{
    Ref loaded[MAX_ELEMENTS];
    for (unsigned i = 0; i < site->elements; i++) {
        if (site->inst->op == OP_STORE) {
            Ref last = BUILD(Xor, INTRINSIC("llvm.ctlz", e->lanes, LLVMConstAllOnes(I1)),
                             i32(WARP_SIZE - 1));
            LLVMBuildStore(e->builder, BUILD(ExtractElement, site->stored[i], last),
                           element_pointers(e, site, pointer, i));
        } else {
            bool fixed = site->inst->space >= SPACE_CONST;
            loaded[i] = (fixed ? load_fixed : load_field)(e, pointer, i * site->element_bytes,
                                                          site->element_type);
        }
    }
    detour_arrive(e, &site->detour, loaded);
}

/* The loader fills in the parameters and the table of addresses whole. */
static bool is_always_there(const Emitter *e, const Site *site, const Shape *address)
{
    const Inst *inst = site->inst;
    return inst->space == SPACE_ADDRESSES ||
           (inst->space == SPACE_PARAM && shape_is_constant(address) &&
            (uint32_t)(address->residue + inst->offset) + (uint64_t)site->bytes <=
                e->program->info.param_bytes);
}

static void access_affine(Emitter *e, Site *site, const Value *address)
{
    const Shape *shape = &address->shape;
    Layout layout = {
        .groups = shape->groups, .steps = shape->pattern, .displacement = site->inst->offset};
    for (unsigned g = 0; g < shape->groups; g++) {
        layout.offsets[g] = BUILD(Sub, resize(e, address->bases[g], 64, true), site->start);
    }
    Ref safe =
        is_always_there(e, site, shape) ? LLVMConstAllOnes(I1) : layout_fits(e, site, &layout);
    if (shape->known < (unsigned)__builtin_ctz(site->bytes) ||
        (shape->residue + site->inst->offset) % site->bytes) {
        safe = BUILD(And, safe, layout_is_aligned(e, site, &layout));
    }
    expect_or_go_to(e, BUILD(And, safe, value_does_not_wrap(e, address)), site->detour.slow);
    if (shape_is_uniform(shape)) {
        access_one_address(e, site, part_pointer(e, site, &layout, 1, 0, 0));
    } else {
        access_layout(e, site, &layout);
    }
}

static Ref holds_in_active_lanes(Emitter *e, Ref conditions)
{
    return compare(e, LLVMIntEQ, BUILD(And, BUILD(Not, lanes_to_mask(e, conditions)), e->lanes), 0);
}

/* Clamped and divided indices have no pattern, yet are consecutive in nearly all warps. */
static void try_consecutive(Emitter *e, Site *site, Ref offsets)
{
    int64_t steps[WARP_SIZE];
    int64_t leaders[WARP_SIZE];
    FOR_EACH_LANE (lane) {
        steps[lane] = lane % HALF_WARP * site->bytes;
        leaders[lane] = group_start(2, lane);
    }
    Layout layout = {.groups = 2, .steps = steps};
    for (unsigned g = 0; g < 2; g++) {
        layout.offsets[g] =
            resize(e, BUILD(ExtractElement, offsets, i32(g * HALF_WARP)), 64, false);
    }
    Ref expected = BUILD(Add, permute(e, offsets, NULL, leaders, WARP_SIZE),
                         constant_lanes(LLVMIntType(element_bits(offsets)), steps, WARP_SIZE));
    Ref consecutive =
        BUILD(And, holds_in_active_lanes(e, BUILD(ICmp, LLVMIntEQ, offsets, expected)),
              BUILD(And, layout_fits(e, site, &layout), layout_is_aligned(e, site, &layout)));
    LLVMBasicBlockRef quick = new_llvm_block(e);
    LLVMBasicBlockRef otherwise = new_llvm_block(e);
    LLVMBuildCondBr(e->builder, consecutive, quick, otherwise);
    continue_in(e, quick);
    access_layout(e, site, &layout);
    continue_in(e, otherwise);
}

static void access_varying(Emitter *e, Site *site, const Value *address)
{
    Ref offsets = value_lanes(e, address);
    unsigned bits = element_bits(offsets);
    offsets =
        BUILD(Add, offsets,
              splat(e, resize(e, BUILD(Sub, i64(site->inst->offset), site->start), bits, false)));
    if (!address->shape.scattered) {
        try_consecutive(e, site, offsets);
    }
    Ref room = resize(e, INTRINSIC("llvm.usub.sat", site->size, i64(site->bytes - 1)), bits, false);
    Ref safe =
        BUILD(And, BUILD(ICmp, LLVMIntULT, offsets, splat(e, room)), is_aligned(e, site, offsets));
    expect_or_go_to(e, holds_in_active_lanes(e, safe), site->detour.slow);
    access_scattered(e, site, byte_offset(e, site->host, offsets));
}

static Ref first_active_address(Emitter *e, const Value *address)
{
    return address->vector ? BUILD(ExtractElement, address->vector,
                                   INTRINSIC("llvm.cttz", e->lanes, LLVMConstAllOnes(I1)))
                           : address->bases[0];
}

static void find_span(Emitter *e, Site *site, const Value *address)
{
    Space space = site->inst->space;
    if (!space_is_wide(space)) {
        size_t span = offsetof(Block, spaces) + space * sizeof(Span);
        site->start = i64(0);
        site->size = load_fixed(e, e->block, span + offsetof(Span, size), I64);
        site->host = load_fixed(e, e->block, span + offsetof(Span, host), POINTER);
        if (space == SPACE_SHARED) {
            promise_range(site->size, e->program->dynamic_shared_offset, LARGEST_SHARED_BYTES);
        }
        return;
    }
    Ref tlb = load_fixed(e, e->block, offsetof(Block, tlb), POINTER);
    Ref span = byte_offset(e, tlb, i64(tlb_index_of(site->inst) * sizeof(Span)));
    if (space == SPACE_GENERIC) {
        Ref window = BUILD(LShr, first_active_address(e, address), i64(32));
        span = BUILD(Select, compare(e, LLVMIntEQ, window, SHARED_WINDOW >> 32),
                     byte_offset(e, e->block, i64(offsetof(Block, shared_window))), span);
    }
    site->start = load_field(e, span, offsetof(Span, address), I64);
    site->size = load_field(e, span, offsetof(Span, size), I64);
    site->host = load_field(e, span, offsetof(Span, host), POINTER);
}

static bool has_usable_pattern(const Site *site, const Shape *shape)
{
    bool usable = shape->kind == SHAPE_AFFINE;
    FOR_EACH_LANE (lane) {
        int64_t step = shape->pattern[lane];
        usable &= step > -LARGEST_STEP && step < LARGEST_STEP && step % site->bytes == 0;
    }
    return usable;
}

static void emit_span_access(Emitter *e, const Inst *inst, const Value *address)
{
    Site site = {
        .inst = inst,
        .element_bytes = type_bits(inst->type) / 8,
        .elements = inst_access_elements(inst),
        .bytes = inst_access_bytes(inst),
        .element_type = LLVMIntType(type_bits(inst->type)),
    };
    for (unsigned i = 0; inst->op == OP_STORE && i < site.elements; i++) {
        Value value = read_source(e, inst, 1 + i);
        site.stored[i] = resize(e, value_lanes(e, &value), type_bits(inst->type), false);
    }
    find_span(e, &site, address);
    detour_begin(e, &site.detour, inst);
    if (has_usable_pattern(&site, &address->shape)) {
        access_affine(e, &site, address);
    } else {
        access_varying(e, &site, address);
    }
    detour_end(e, &site.detour);
}

static bool is_local(const Inst *inst, const Shape *address)
{
    return inst->space == SPACE_LOCAL ||
           (inst->space == SPACE_GENERIC && shape_is_constant(address) &&
            (address->residue + inst->offset) >> 32 == LOCAL_WINDOW >> 32);
}

/* Keeps LLVM from moving or merging an access that other threads watch. */
static void hold_order(Emitter *e, const Inst *inst)
{
    if (inst->flags & FLAGS_STRONG) {
        BUILD(Fence, LLVMAtomicOrderingSequentiallyConsistent, true);
    }
}

void emit_access(Emitter *e, const Inst *inst)
{
    unsigned elements = inst_access_elements(inst);
    Value address = read_source(e, inst, 0);
    if (elements > MAX_ELEMENTS || (inst->flags & FLAGS_STRONG && elements > 1)) {
        emit_by_handler(e, inst);
    } else if (is_local(inst, &address.shape)) {
        emit_local_access(e, inst, &address);
    } else {
        hold_order(e, inst);
        emit_span_access(e, inst, &address);
        hold_order(e, inst);
    }
}
