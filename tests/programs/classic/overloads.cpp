// What C++ clients do: namespaces, templates, classes, and overloads of _recorder_arg.
#include "recorder.h"

#include <cstdio>

namespace xl
{
RECORDER(list, 32, "In a namespace");
RECORDER_TWEAK_DEFINE(depth, 3, "In a namespace")

struct Tree {
    int id;
};

template <class T> class Pointer
{
  public:
    explicit Pointer(T *target) : target_(target)
    {
    }
    friend uintptr_t _recorder_arg(const Pointer &pointer)
    {
        return reinterpret_cast<uintptr_t>(pointer.target_);
    }

  private:
    Pointer(const Pointer &);
    T *target_;
};

struct Version {
    unsigned major_part, minor_part;
    friend uintptr_t _recorder_arg(const Version &version)
    {
        return version.major_part * 100 + version.minor_part;
    }
};

struct Convertible {
    operator uintptr_t() const
    {
        return 12;
    }
};

struct Limits {
    static const int most = 99; // has no address
};

struct Named {
    explicit Named(const std::string &name)
    {
        record(list, "constructed %s", name);
    }
};

template <class T> void generic(const T &value)
{
    record(list, "generic %d", value);
}

inline size_t show_tree(intptr_t trace, const char *, char *buffer, size_t length, uintptr_t data)
{
    const Tree *tree = reinterpret_cast<const Tree *>(data);
    return static_cast<size_t>(snprintf(buffer, length, "tree%d", trace ? tree->id : 0));
}

static void run()
{
    static Tree tree = {5};
    Pointer<Tree> pointer(&tree);
    Version version = {1, 2};
    enum { LOCAL = 8 };
    recorder_configure_type('t', show_tree);
    record(list, "%+t %t %u %u", pointer, pointer, version, Convertible());
    record(list, "%d %d %d %ld", Limits::most, LOCAL, true, RECORDER_TWEAK(depth));
    record(list, "%s", std::string("tempo") + "rary");
    Named named("by name");
    generic(1);
    generic('\2');
#if __cplusplus >= 201103L
    enum class Scoped : char { seven = 7 };
    auto copy = RECORDER_TWEAK(depth);
    [&] { record(list, "%d %p %d", Scoped::seven, nullptr, [&] { return copy; }()); }();
#else
    record(list, "%d %p %d", 7, static_cast<void *>(NULL), 3);
#endif
}
} // namespace xl

int main()
{
    recorder_trace_set("recorder_order=0:recorder_reltime=0");
    xl::run();
    recorder_dump_for("list");
}
