#include "spin/instruction.h"

#include <string.h>

// What follows each opcode. m: a ModRM operand. b, w, d: 1, 2, 4 bytes. z: 2 or 4 bytes. v: 2, 4 or 8. o: 8. e: 3.
// M, Z: a ModRM operand, then as b and z. g: the same for `test` alone. p: a prefix. V: a vector prefix. x: refused.
static const char one_byte_forms[] = "mmmmbzxxmmmmbzxx"
                                     "mmmmbzxxmmmmbzxx"
                                     "mmmmbzpxmmmmbzpx"
                                     "mmmmbzpxmmmmbzpx"
                                     "xxxxxxxxxxxxxxxx"
                                     "................"
                                     "xxVmppppzZbM...."
                                     "bbbbbbbbbbbbbbbb"
                                     "MZxMmmmmmmmmmmmm"
                                     "..........x....."
                                     "oooo....bz......"
                                     "bbbbbbbbvvvvvvvv"
                                     "MMw.VVMZe.w..bx."
                                     "mmmmxxx.mmmmmmmm"
                                     "xxxxbbbbddxb...."
                                     "p.pp..gg......mm";
static const char two_byte_forms[] = "mmmmx.....x.xm.x"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmxxxxmmmmmmmm"
                                     "......x.mxMxxxxx"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "MMMMmmm.xxxxmmmm"
                                     "dddddddddddddddd"
                                     "mmmmmmmmmmmmmmmm"
                                     "...mMmxx...mMmmm"
                                     "mmmmmmmmmmMmmmmm"
                                     "mmMmMMMm........"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm";

enum { LONGEST = 15, TWO_BYTE = 0x100, VECTOR = 0x200 };
enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };
enum { RAX = 1, RDX = 4, RSP = 16, CALLER_SAVED = 0x0fc7 };

struct fields {
    unsigned opcode, rex, extension; // the last is ModRM's middle field, without REX
    unsigned prefix_count, last_prefix;
    bool is_16_bit, is_in_memory;
    operands reg, rm; // for an operand in memory, `rm` holds the registers of its address
    int32_t immediate;
};

static int32_t signed_at(const uint8_t *bytes, size_t size) {
    int32_t value = (int8_t)*bytes;
    if (size == 4) memcpy(&value, bytes, 4);
    return value;
}

static operands numbered(unsigned number, bool is_extended) { return (operands)1 << ((number & 7) + 8 * is_extended); }

static const uint8_t *read_operand(const uint8_t *at, struct fields *fields, const uint8_t **displacement) {
    unsigned mode = *at >> 6, base = *at & 7;
    fields->extension = *at++ >> 3 & 7;
    fields->reg = numbered(fields->extension, fields->rex & REX_R);
    fields->is_in_memory = mode != 3;
    if (mode == 0 && base == 5) *displacement = at;
    if (mode != 3 && base == 4) {
        fields->rm = numbered(*at >> 3, fields->rex & REX_X) & ~(operands)RSP;
        base = *at++ & 7;
    }
    if (mode == 0 && base == 5) return at + 4;
    fields->rm |= numbered(base, fields->rex & REX_B);
    return at + (mode == 1 ? 1 : mode == 2 ? 4 : 0);
}

// Leaves *at after the opcode, and returns its form.
static char read_opcode(const uint8_t **at, struct fields *fields) {
    for (; one_byte_forms[**at] == 'p' && fields->prefix_count < LONGEST; fields->prefix_count++)
        fields->is_16_bit |= (fields->last_prefix = *(*at)++) == 0x66;
    if (**at >> 4 == 4) fields->rex = *(*at)++;
    unsigned opcode = fields->opcode = *(*at)++;
    if (opcode == 0x0f) {
        fields->opcode = TWO_BYTE | (opcode = *(*at)++);
        *at += opcode == 0x38 || opcode == 0x3a;
        return two_byte_forms[opcode];
    }
    if (one_byte_forms[opcode] != 'V') return one_byte_forms[opcode];
    unsigned map = opcode == 0xc5 ? 1 : **at & (opcode == 0x62 ? 7 : 31);
    *at += opcode == 0xc5 ? 1 : opcode == 0xc4 ? 2 : 3;
    fields->opcode = VECTOR;
    char form = two_byte_forms[*(*at)++];
    return map == 1 ? (form == 'x' ? 'm' : form) : map == 3 ? 'M' : map == 2 || map == 5 || map == 6 ? 'm' : 'x';
}

static size_t immediate_size(char form, const struct fields *fields) {
    size_t full = fields->is_16_bit && !(fields->rex & REX_W) ? 2 : 4;
    switch (form) {
    // clang-format off
    case 'b': case 'M': return 1;
    case 'w': return 2;
    case 'e': return 3;
    case 'd': return 4;
    case 'o': return 8;
    case 'z': case 'Z': return full;
    case 'v': return fields->rex & REX_W ? 8 : full;
    case 'g': return fields->extension > 1 ? 0 : fields->opcode & 1 ? full : 1;
    default: return 0;
        // clang-format on
    }
}

static void set(struct instruction *instruction, enum instruction_kind kind, operands reads, operands writes) {
    // A store is an effect, and so is moving the stack.
    instruction->kind = writes & (MEMORY | RSP) ? UNKNOWN_EFFECT : kind;
    instruction->reads = reads;
    instruction->writes = writes;
}

// add, or, adc, sbb, and, sub, xor, cmp
static void describe_arithmetic(struct instruction *instruction, unsigned operation, operands first, operands second) {
    bool is_zeroing = first == second && operation == 6;
    operands reads = is_zeroing ? 0 : first | second | (operation == 2 || operation == 3 ? FLAGS : 0);
    set(instruction, COMPUTES, reads, FLAGS | (operation == 7 ? 0 : first));
}

// Without REX, the bytes numbered 4 to 7 are the second ones of registers 0 to 3.
static bool names_low_bytes(const struct fields *fields) {
    return fields->rex || !((fields->reg | (fields->is_in_memory ? 0 : fields->rm)) & 0xf0);
}

// Only 32-bit and 64-bit forms, which replace a whole register, and reads of narrower values.
static void describe_computation(struct instruction *instruction, const struct fields *fields) {
    operands reg = fields->reg, rm = fields->rm | (fields->is_in_memory ? MEMORY : 0);
    unsigned opcode = fields->opcode, extension = fields->extension;
    if (opcode < 0x40 && opcode % 8 == 1) describe_arithmetic(instruction, opcode / 8, rm, reg);
    if (opcode < 0x40 && opcode % 8 == 3) describe_arithmetic(instruction, opcode / 8, reg, rm);
    if (opcode < 0x40 && opcode % 8 == 5) describe_arithmetic(instruction, opcode / 8, RAX, 0);
    if (opcode >> 3 == 0xb8 >> 3) set(instruction, COMPUTES, 0, numbered(opcode, fields->rex & REX_B));
    if (opcode >> 4 == (TWO_BYTE | 0x40) >> 4) set(instruction, SELECTS, reg | rm | FLAGS, reg);
    switch (opcode) {
    // clang-format off
    case 0x80: if (extension == 7 && fields->is_in_memory) set(instruction, COMPUTES, rm, FLAGS); break;
    case 0x81: case 0x83: describe_arithmetic(instruction, extension, rm, 0); break;
    case 0x84: if (names_low_bytes(fields)) set(instruction, COMPUTES, rm | reg, FLAGS); break;
    case 0xa8: set(instruction, COMPUTES, RAX, FLAGS); break;
    case 0xf6: if (extension == 0 && (fields->is_in_memory || names_low_bytes(fields))) set(instruction, COMPUTES, rm, FLAGS); break;
    case 0x85: set(instruction, COMPUTES, rm | reg, FLAGS); break;
    case 0x89: set(instruction, COMPUTES, reg, rm); break;
    case 0x8b: case 0x63: set(instruction, COMPUTES, rm, reg); break;
    case 0x8d: set(instruction, COMPUTES, fields->rm, reg); break;
    case 0x98: set(instruction, COMPUTES, RAX, RAX); break;
    case 0xc1: if (extension >= 4 && fields->immediate & 31) set(instruction, COMPUTES, rm, rm | FLAGS); break;
    case 0xc7: if (extension == 0) set(instruction, COMPUTES, 0, rm); break;
    case 0xff: if (extension < 2) set(instruction, COMPUTES, rm | FLAGS, rm | FLAGS), instruction->keeps_carry = true; break;
    case 0x69: case 0x6b: set(instruction, COMPUTES, rm, reg | FLAGS); break;
    case TWO_BYTE | 0xaf: set(instruction, COMPUTES, rm | reg, reg | FLAGS); break;
    case TWO_BYTE | 0xb6: case TWO_BYTE | 0xb7: if (fields->is_in_memory) set(instruction, COMPUTES, rm, reg); break;
    case TWO_BYTE | 0x31: set(instruction, COMPUTES, CLOCK, RAX | RDX); break;
        // clang-format on
    }
}

static void describe(struct instruction *instruction, const struct fields *fields) {
    unsigned opcode = fields->opcode, extension = fields->extension;
    bool is_branch = opcode >> 4 == 7 || opcode >> 4 == (TWO_BYTE | 0x80) >> 4;
    if (is_branch || opcode == 0xe8 || opcode == 0xe9 || opcode == 0xeb) {
        instruction->target = instruction->address + instruction->length + fields->immediate;
        instruction->tests_carry = is_branch && (opcode & 0xa) == 2; // jb, jae, jbe, ja
        if (opcode == 0xe8)
            set(instruction, CALLS, 0, CALLER_SAVED | FLAGS);
        else
            set(instruction, is_branch ? BRANCHES : JUMPS, is_branch ? FLAGS : 0, 0);
    } else if (opcode == 0xff && (extension == 2 || extension == 3)) {
        set(instruction, instruction->target ? CALLS_BY_SLOT : CALLS, 0, CALLER_SAVED | FLAGS);
    } else if (opcode == 0xff && (extension == 4 || extension == 5)) {
        // A jump through an import's slot is a call that ends the function.
        instruction->kind = instruction->target ? ENDS : JUMPS_ANYWHERE;
    } else if (opcode == 0xc2 || opcode == 0xc3 || opcode == 0xcc || opcode == (TWO_BYTE | 0x0b)) {
        instruction->kind = ENDS;
    } else if ((opcode == 0x90 && !(fields->rex & REX_B)) || (opcode == (TWO_BYTE | 0x1f) && extension == 0)) {
        instruction->kind = PAUSES;
        instruction->is_hint = opcode == 0x90 && fields->last_prefix == 0xf3;
    } else if (opcode == (TWO_BYTE | 0xae) && extension == 6 && fields->is_16_bit && !fields->is_in_memory) {
        instruction->is_hint = true; // tpause
    } else if (!fields->prefix_count) {
        describe_computation(instruction, fields);
    }
}

bool decode_instruction(struct decoder *decoder, const uint8_t *bytes, size_t room, uint64_t address,
                        struct instruction *instruction) {
    (void)decoder;
    // Near the end, a padded copy keeps every read below in bounds.
    uint8_t padded[2 * LONGEST + 2];
    if (room < sizeof padded) bytes = memcpy(memset(padded, 0, sizeof padded), bytes, room);
    struct fields fields = {0};
    const uint8_t *at = bytes, *displacement = NULL;
    char form = read_opcode(&at, &fields);
    if (form == 'm' || form == 'M' || form == 'Z' || form == 'g') at = read_operand(at, &fields, &displacement);
    size_t size = immediate_size(form, &fields), length = at + size - bytes;
    // The other forms of these two opcodes are AMD's vector prefix, and a transaction's branch.
    bool is_reused = (fields.opcode == 0x8f || fields.opcode == 0xc7) && fields.extension;
    if (form == 'x' || is_reused || length > LONGEST || length > room) return false;
    fields.immediate = size ? signed_at(at, size) : 0;
    *instruction = (struct instruction){.address = address, .length = length};
    if (displacement) {
        instruction->displacement_at = displacement - bytes;
        instruction->target = address + length + signed_at(displacement, 4);
    }
    describe(instruction, &fields);
    return true;
}

// Code that uses tpause has a pause beside it, for other processors.
const uint8_t *find_hint(const uint8_t *from, const uint8_t *end) {
    for (const uint8_t *at = from + 1; at < end && (at = memchr(at, 0x90, end - at)); at++)
        if (at[-1] == 0xf3) return at - 1;
    return NULL;
}

uint64_t slot_of_import_stub(const uint8_t *bytes, size_t room, uint64_t address) {
    size_t skipped = room > 4 && memcmp(bytes, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0; // endbr64
    struct instruction jump;
    bool is_known = decode_instruction(NULL, bytes + skipped, room - skipped, address + skipped, &jump);
    return is_known && jump.kind == ENDS ? jump.target : 0;
}

bool can_move(const struct instruction *instruction, const uint8_t *bytes) {
    (void)bytes;
    return instruction->kind <= BRANCHES;
}

// endbr64 has to stay, and a push of one byte is too short for a hold.
bool precedes_entry_jump(const uint8_t *bytes) {
    return *bytes >> 3 == 0x50 >> 3 || (bytes[0] == 0xf3 && bytes[1] == 0x0f && bytes[2] == 0x1e && bytes[3] == 0xfa);
}
