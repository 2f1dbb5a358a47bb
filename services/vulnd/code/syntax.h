/* The syntax tree that tree-sitter's C and C++ trees are lowered to: small, the same for both
 * languages, and with each local name bound to its declaration. A unit owns all of it. Names are
 * interned with code_intern, so equal names are equal pointers. */
#ifndef CODE_SYNTAX_H
#define CODE_SYNTAX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct code_node code_node;
typedef struct code_type code_type;
typedef struct code_unit code_unit;

/* Each kind's children are listed beside it; those in brackets may be absent. */
typedef enum {
    NODE_INTEGER,     /* `number`, `type` */
    NODE_REAL,        /* `real` */
    NODE_STRING,      /* `string` */
    NODE_NAME,        /* `name`, and `variable` if it is local */
    NODE_CALL,        /* callee, arguments... */
    NODE_MEMBER,      /* record; `name`; `op` is OP_DEREFERENCE for an arrow */
    NODE_INDEX,       /* array, index */
    NODE_UNARY,       /* operand; `op` */
    NODE_BINARY,      /* left, right; `op` */
    NODE_ASSIGN,      /* target, value; `op` is OP_NONE for a plain one */
    NODE_CONDITIONAL, /* condition, then, else */
    NODE_CAST,        /* operand; `type` */
    NODE_SIZEOF,      /* [operand]; else `type` */
    NODE_LIST,        /* initialisers...; `type` for a compound literal */
    NODE_DESIGNATED,  /* value; `name`, or NULL for an index */
    NODE_NEW,         /* [construction]; `type`. For new[]: count; `op` is OP_ARRAY */
    NODE_DELETE,      /* pointer; `op` is OP_ARRAY for delete[] */
    NODE_OPAQUE,      /* something not modelled, with the expressions found inside it */

    NODE_BLOCK,   /* statements..., expressions among them; it may itself be an expression */
    NODE_DECLARE, /* [initialiser]; `name`, `variable` */
    NODE_IF,      /* condition, then, [else] */
    NODE_WHILE,   /* condition, body */
    NODE_DO,      /* body, condition */
    NODE_FOR,     /* start, condition, step, body; absent ones are NODE_EMPTY */
    NODE_SWITCH,  /* value, body */
    NODE_CASE,    /* [value]; like a label, it stands before its statements */
    NODE_LABEL,   /* `name` */
    NODE_GOTO,    /* `name` */
    NODE_BREAK,
    NODE_CONTINUE,
    NODE_RETURN, /* [value] */
    NODE_TRY,    /* body, handlers... */
    NODE_THROW,  /* [value] */
    NODE_EMPTY,
    NODE_KINDS
} code_node_kind;

typedef enum {
    OP_NONE,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_REMAINDER,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_BIT_AND,
    OP_BIT_OR,
    OP_BIT_XOR,
    OP_LESS,
    OP_LESS_EQUAL,
    OP_GREATER,
    OP_GREATER_EQUAL,
    OP_EQUAL,
    OP_UNEQUAL,
    OP_AND,
    OP_OR,
    OP_COMMA,
    OP_NEGATE,
    OP_NOT,
    OP_COMPLEMENT,
    OP_DEREFERENCE,
    OP_ADDRESS,
    OP_PRE_INCREMENT,
    OP_PRE_DECREMENT,
    OP_POST_INCREMENT,
    OP_POST_DECREMENT,
    OP_ARRAY,
} code_operator;

typedef enum {
    TYPE_UNKNOWN,
    TYPE_VOID,
    TYPE_INTEGER,
    TYPE_REAL,
    TYPE_POINTER,
    TYPE_REFERENCE,
    TYPE_ARRAY,
    TYPE_FUNCTION,
    TYPE_RECORD, /* a struct, union or class with its members */
    TYPE_NAMED,  /* a typedef's name, or a tag as "struct x": see code_program_resolve */
} code_type_kind;

/* How the name of an anonymous struct or union, as a member, starts. */
#define CODE_ANONYMOUS "<"

/* A variable, parameter or member. */
typedef struct code_variable {
    const char *name; /* NULL if it has none */
    const code_type *type;
    const code_node *initialiser;     /* or NULL */
    const struct code_variable *next; /* parameter or member */
    const code_unit *unit;
    uint32_t line;
    uint32_t slot; /* a local's number in its function; what an enumerator adds to `initialiser` */
    bool is_static, is_extern, is_const, is_volatile, is_atomic;
} code_variable;

struct code_type {
    uint8_t kind;
    uint8_t size; /* of an integer or real */
    bool is_unsigned, is_union, is_variadic;
    bool has_anonymous; /* a member */
    bool is_irregular;  /* a record with bit fields, bases or methods: its layout is unknown */
    const char *name;
    const code_type *target;      /* what is pointed to, held or returned */
    const code_node *length;      /* of an array; or NULL */
    const code_variable *members; /* or a function's parameters */
    const code_unit *unit;
};

typedef struct {
    uint32_t length;
    uint8_t width;         /* of one character in the program: 1, or 4 for a wide string */
    bool has_unknown_part; /* it was joined with a macro, such as PRIu64 */
    char text[];           /* unescaped and terminated */
} code_string;

struct code_node {
    uint8_t kind;
    uint8_t op;
    uint32_t line;
    uint32_t start, end; /* in the unit's `text` */
    code_node *first;    /* child */
    code_node *next;     /* sibling */
    union {
        int64_t number;
        double real;
        const char *name;
        const code_string *string;
    };
    union {
        const code_type *type;
        const code_variable *variable;
    };
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `child` is declared */
#define CODE_EACH_CHILD(child, node)                                                               \
    for (const code_node *child = (node)->first; child; (child) = (child)->next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The one copy of a name, which lasts as long as the process. Thread-safe. */
const char *code_intern(const char *name);

/* "call", "if" and so on. */
const char *code_node_kind_name(code_node_kind kind);

/* NULL past the last. */
const code_node *code_node_child(const code_node *node, size_t index);

/* The function that a call names directly; NULL for any other node. */
const char *code_node_callee(const code_node *node);

/* Visits `root` and everything under it, parents first, until `visit` returns true. Returns the
 * node at which it did. */
typedef bool (*code_visitor)(const code_node *node, void *context);
const code_node *code_node_find(const code_node *root, code_visitor visit, void *context);

/* What an assignment, increment or decrement changes; NULL for any other node. */
const code_node *code_node_target(const code_node *node);

/* The node under any casts. */
const code_node *code_node_uncast(const code_node *node);

/* The name that an expression such as `&p->rows[i] + 1` starts from; or NULL. */
const code_node *code_node_root(const code_node *node);

/* Whether two expressions are written alike. */
bool code_node_equal(const code_node *a, const code_node *b);

#endif
