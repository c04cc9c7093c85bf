"""Rewrite a kernel so that it logs each barrier, and each access to `global` or `local` memory.

    out[i] = x[i + 1];    becomes, roughly,    out[seen(out, i)] = x[seen(x, i + 1)];

This matches tokens and does not parse C. It sees `p[i]`, `*p`, `*(p + i)`, `vload`, `vstore` and
`local` variables. It does not see an access inside a macro, through a cast or by an atomic.
"""

import re
from typing import NamedTuple

CAPACITY = 200_000  # entries in the log, whose first number counts them
FIELDS = 6  # work-item, work-group, site, and three numbers whose meaning depends on the site

HEADER = f"""
long note_(global int *log_, int site, ulong address, long offset, int width) {{
    int n = log_[0] > {CAPACITY} ? {CAPACITY} : atomic_inc(log_);
    if (n >= {CAPACITY}) return 0;
    global int *entry = log_ + 1 + n * {FIELDS};
    entry[0] = get_global_id(1) * get_global_size(0) + get_global_id(0);
    entry[1] = get_group_id(1) * get_num_groups(0) + get_group_id(0);
    entry[2] = site, entry[3] = address, entry[4] = offset, entry[5] = width;
    return offset;
}}
void stored_(global int *log_, int site, float value) {{ note_(log_, site, 0, as_int(value), 0); }}
#define met_(site, flags) note_(log_, site, 0, (flags) & CLK_LOCAL_MEM_FENCE, \\
                                (flags) & CLK_GLOBAL_MEM_FENCE)
"""
REAL = """
#define seen_(site, p, width, i) note_(log_, site, (ulong)(p), i, width)
#define barrier_(site, flags) (met_(site, flags), barrier(flags))
"""
# What happens when only some reach a barrier is undefined, so a rehearsal waits at none.
REHEARSAL = """
#define seen_(site, p, width, i) (0 * (long)(i))
#define barrier_(site, flags) met_(site, flags)
"""

COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
TOKEN = re.compile(
    r'#(?:\\\n|[^\n])*|"(?:\\.|[^"])*"|\w+|\+\+|--|&&|->|(?:<<|>>|[-+*/%&|^=!<>])=|\S'
)
QUALIFIERS = {"const", "volatile", "restrict"}
NO_ACCESS = {"&", ".", "->"}  # what follows is an address, or a member's name
UPDATES = {"++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="}


class Site(NamedTuple):
    kind: str  # "array", "barrier", "reads", "writes" or "value": what a write stored
    code: str  # the line of the kernel
    space: str = ""
    name: str = ""


class Variable(NamedTuple):
    space: str
    type: str
    rank: int  # how many subscripts it takes to reach a number


class Instrumented:
    """`body` is the kernel with a first parameter more, the log. `sites` explains its entries."""

    def __init__(self, source):
        self.text = COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), source)
        self.found = list(TOKEN.finditer(self.text))
        self.tokens = [match[0] for match in self.found] + [""]
        self.out, self.sites, self.partner = list(self.tokens), [], {}
        self.match_brackets()
        functions = list(self.functions())
        for name in functions:
            self.rewrite_function(name)
        self.pass_the_log({self.tokens[name] for name in functions})
        ends = [0] + [match.end() for match in self.found]
        pieces = zip(ends, self.found, self.out)
        body = "".join(self.text[end : match.start()] + new for end, match, new in pieces)
        self.body = body + "\n"

    def match_brackets(self):
        opened = []
        for i, token in enumerate(self.tokens):
            if token in ("(", "[", "{"):
                opened.append(i)
                self.partner[i] = len(self.found) - 1  # unless it is closed before the end
            elif token in (")", "]", "}") and opened:
                self.partner[opened.pop()] = i

    def level(self, i, stops=()):
        """The positions from `i` on, leaping over brackets, up to a closing one or a stop."""
        while self.tokens[i] not in ("", ")", "]", "}", *stops):
            yield i
            i = self.partner.get(i, i) + 1
        yield i

    def functions(self):
        """The position of the name of each function that is defined."""
        for i in self.level(0):
            if self.tokens[i] == "(" and self.tokens[self.partner[i] + 1] == "{":
                yield i - 1

    def site(self, kind, i, space="", name=""):
        line = self.text.count("\n", 0, self.found[i].start())
        self.sites.append(Site(kind, self.text.split("\n")[line].strip(), space, name))
        return len(self.sites) - 1

    def pass_the_log(self, names):
        """OpenCL has no global variables, so every function takes the log and hands it on."""
        outermost = set(self.level(0))
        for i, token in enumerate(self.tokens[:-1]):
            if token in names and self.tokens[i + 1] == "(":
                if self.tokens[i + 2 : i + 4] == ["void", ")"]:
                    self.out[i + 2] = ""
                comma = ", " if self.out[i + 2] not in ("", ")") else ""
                self.out[i + 1] += ("global int *log_" if i in outermost else "log_") + comma
            elif token == "barrier":
                self.out[i], self.out[i + 1] = "barrier_", f"({self.site('barrier', i)}, "
            elif token.startswith("#") and re.search(r"\bbarrier\s*\(", token):
                call = f"barrier_({self.site('barrier', i)}, "
                self.out[i] = re.sub(r"\bbarrier\s*\(", call, token)

    def rewrite_function(self, name):
        body = self.partner[name + 1] + 1
        is_kernel = self.tokens[name - 2].endswith("kernel")
        variables, declared = {}, set()
        for i in range(name, self.partner[body]):
            token = self.tokens[i]
            space = token.removeprefix("__")
            if space == "constant" and is_kernel and i < body:
                space = "global"
            if space in ("global", "local"):
                for at, variable in self.declarations(i, space, is_parameter=i < body):
                    variables[self.tokens[at]] = variable
                    declared.add(at)
                    if i < body and is_kernel:
                        self.announce(at, space, after=body)
                    elif space == "local" and not self.is_pointer(at):
                        self.announce(at, space, after=list(self.level(at, ";"))[-1])
            elif vector := re.fullmatch(r"v(load|store)(\d+)", token):
                self.rewrite_vector(i, vector[1], vector[2], variables)
            elif token in variables and i not in declared and self.tokens[i - 1] not in NO_ACCESS:
                self.rewrite_use(i, variables[token])

    def declarations(self, i, space, is_parameter):
        """The variables declared by `local float a[4], b;` or the like. A cast declares none."""
        words = []
        for at in self.level(i + 1, ",;=["):
            words += [at] if self.tokens[at] not in QUALIFIERS else []
        *words, _ = words
        if len(words) < 2 or self.tokens[words[-1]] == "*":
            return
        names = [words[-1]]
        for at in [] if is_parameter else self.level(words[-1], ";"):
            if self.tokens[at] == ",":
                names.append(at + 1 + (self.tokens[at + 1] == "*"))
        for at in names:
            rank = self.is_pointer(at) + len(self.subscripts(at))
            yield at, Variable(space, self.tokens[words[0]], rank)

    def is_pointer(self, declared):
        before = self.tokens[declared - 1]
        return before == "*" or before in QUALIFIERS and self.tokens[declared - 2] == "*"

    def subscripts(self, i):
        """The position of each `[` that follows a name."""
        brackets, i = [], i + 1
        while self.tokens[i] == "[":
            brackets.append(i)
            i = self.partner[i] + 1
        return brackets

    def announce(self, at, space, after):
        """Log where an array begins."""
        name, site = self.tokens[at], self.site("array", at, space, self.tokens[at])
        address = f"&{name}" if space == "local" else name
        self.out[after] += f" seen_({site}, {address}, sizeof({name}), 0);"

    def rewrite_use(self, i, variable):
        tokens, out, name = self.tokens, self.out, self.tokens[i]

        def seen(first, last, pointer):
            site = self.access(first, last, variable)
            return f"seen_({site}, {pointer}, sizeof(*({pointer})), "

        brackets = self.subscripts(i)
        if variable.rank not in (0, len(brackets) or 1):
            return  # it yields a pointer
        if variable.rank == 0:
            out[i] = f"(*({seen(i, i, '&' + name)}0), &{name}))"
            first = last = i
        elif brackets:
            bracket = brackets[-1]  # of a[i][j], a[i] is the pointer
            first, last = i, self.partner[bracket]
            out[bracket] += seen(first, last, " ".join(tokens[i:bracket])) + "("
            out[last] = "))" + out[last]
        elif tokens[i - 2 : i] == ["*", "("] and tokens[i + 1] in ("+", "-"):
            first, last = i - 2, self.partner[i - 1]
            out[i] += f" + {seen(first, last, name)}(0"
            out[last] = "))" + out[last]
        elif tokens[i - 1] == "*":
            first, last = i - 1, i + (tokens[i + 1] in ("++", "--"))
            out[first] += f"({seen(first, last, name)}0), "
            out[last] += ")"
        else:
            return
        self.note_the_value(first, last, variable)

    def access(self, first, last, variable):
        before, after = self.tokens[first - 1], self.tokens[last + 1]
        writes = after == "=" or after in UPDATES or before in ("++", "--")
        return self.site("writes" if writes else "reads", first, variable.space)

    def note_the_value(self, first, last, variable):
        """Several work-items may store the same number in one place, so log which it was."""
        starts_statement = self.tokens[first - 1] in (";", "{", "}", ")", "else")
        if starts_statement and self.tokens[last + 1] == "=" and variable.type in ("float", "int"):
            *_, end = self.level(last + 1, ",;")
            if self.tokens[end] == ";":
                site = self.site("value", first)  # which is the write's site, plus one
                self.out[first] = f"stored_(log_, {site}, {self.out[first]}"
                self.out[end] = ")" + self.out[end]

    def rewrite_vector(self, i, verb, lanes, variables):
        """`vload4(n, p)` and `vstore4(v, n, p)` reach the four elements from p[4 * n] on."""
        edges = [i + 1, *(at for at in self.level(i + 2) if self.tokens[at] in (",", ")"))]
        if len(edges) < 3:
            return
        start, comma, end = edges[-3:]
        pointer = self.tokens[comma + 1 : end]
        variable = variables.get(next((word for word in pointer if word.isidentifier()), None))
        if variable and not {"++", "--", "+="} & set(pointer):
            site = self.site("reads" if verb == "load" else "writes", i, variable.space)
            address = " ".join(pointer)
            self.out[start] += f"seen_({site}, {address}, {lanes} * sizeof(*({address})), ("
            self.out[comma] = "))" + self.out[comma]
