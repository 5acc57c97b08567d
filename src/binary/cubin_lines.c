/*
 * The table from SASS to PTX lines. It is a DWARF 2 line program, but in a section of NVIDIA's own
 * and with NVIDIA's relocations, so libdw does not read it.
 */
#include "binary/cubin_parts.h"

#include <string.h>

enum {
    LINE_EXTENDED,
    LINE_COPY,
    LINE_ADVANCE_PC,
    LINE_ADVANCE_LINE,
    EXTENDED_END_SEQUENCE = 1,
};

typedef struct __attribute__((packed)) {
    uint32_t unit_length;
    uint16_t version;
    uint32_t header_length;
    uint8_t instruction_length;
    uint8_t default_is_statement;
    int8_t line_base;
    uint8_t line_range;
    uint8_t opcode_base;
    uint8_t operand_counts[9];
} LineHeader;

typedef struct {
    const uint8_t *next;
    const uint8_t *end;
} Cursor;

static uint64_t read_leb128(Cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte = 0x80;
    for (; byte & 0x80 && cursor->next < cursor->end && shift < 64; shift += 7) {
        byte = *cursor->next++;
        value |= (uint64_t)(byte & 0x7F) << shift;
    }
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

/* A kernel's sequence starts by setting the address, which a relocation against its symbol fills.
 */
static bool find_sequence(const Cubin *cubin, const char *kernel, uint64_t *start)
{
    Elf_Scn *with_addends = cubin_next_section(cubin, NULL, ".rela.nv_debug_line_sass");
    CubinSection table = cubin_contents(
        with_addends ? with_addends : cubin_next_section(cubin, NULL, ".rel.nv_debug_line_sass"));
    size_t stride = with_addends ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
    for (size_t i = 0; i < table.size / stride; i++) {
        Elf64_Rel relocation;
        Elf64_Sym symbol;
        memcpy(&relocation, table.bytes + i * stride, sizeof relocation);
        if (g_strcmp0(cubin_symbol(cubin, ELF64_R_SYM(relocation.r_info), &symbol), kernel) == 0) {
            *start = relocation.r_offset + sizeof(uint64_t);
            return true;
        }
    }
    return false;
}

static void run_sequence(const LineHeader *header, Cursor cursor, GArray *rows)
{
    CubinLine row = {0, 1};
    while (cursor.next < cursor.end) {
        unsigned opcode = *cursor.next++;
        if (opcode >= header->opcode_base) {
            opcode -= header->opcode_base;
            row.offset += opcode / header->line_range * header->instruction_length;
            row.ptx_line += header->line_base + (int)(opcode % header->line_range);
            g_array_append_val(rows, row);
        } else if (opcode == LINE_EXTENDED) {
            uint64_t length = read_leb128(&cursor, false);
            if (length >= (uint64_t)(cursor.end - cursor.next) ||
                *cursor.next == EXTENDED_END_SEQUENCE) {
                return;
            }
            cursor.next += length;
        } else if (opcode == LINE_COPY) {
            g_array_append_val(rows, row);
        } else if (opcode == LINE_ADVANCE_PC) {
            row.offset += read_leb128(&cursor, false) * header->instruction_length;
        } else if (opcode == LINE_ADVANCE_LINE) {
            row.ptx_line += (uint32_t)read_leb128(&cursor, true);
        } else if (opcode <= sizeof header->operand_counts && header->operand_counts[opcode - 1]) {
            read_leb128(&cursor, false);
        }
    }
}

GArray *cubin_kernel_lines(const Cubin *cubin, const char *kernel)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(CubinLine));
    CubinSection table = cubin_contents(cubin_next_section(cubin, NULL, ".nv_debug_line_sass"));
    LineHeader header;
    uint64_t start;
    if (table.size >= sizeof header && find_sequence(cubin, kernel, &start) && start < table.size) {
        memcpy(&header, table.bytes, sizeof header);
        const uint8_t *bytes = (const uint8_t *)table.bytes;
        if (header.line_range) {
            run_sequence(&header, (Cursor){bytes + start, bytes + table.size}, rows);
        }
    }
    return rows;
}
