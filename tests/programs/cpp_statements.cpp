// Statements of flightrec.hpp with every kind of argument. Each is followed by its message.
#include <flightrec.hpp>

#include <cstdlib>
#include <limits>

using namespace std::literals;

RECORDER(net, 256, "");

namespace shop {
enum class Colour : char { red = 65 };
enum Size { small = -1 };
enum class State { open };
struct Money {
    int cents;
};
struct Customer {
    std::string first, last;
};
struct Order {
    Customer by;
};
struct Point {
    unsigned char x, y;
};
struct Flags {
    unsigned mode : 3;
    volatile int count;
};
struct Book {
    void record(int) const
    {
        FLIGHTREC_INFO(net, "a method named record"); // a method named record
    }
};

static const char *format_as(State)
{
    return "open";
}
static double format_as(Money money)
{
    return money.cents / 100.0;
}
static std::string format_as(const Customer &customer)
{
    return customer.first + " " + customer.last;
}
static Customer format_as(const Order &order)
{
    return order.by;
}
static auto format_as(const Point &point)
{
    return FLIGHTREC_VALUE(Point, point);
}
} // namespace shop

template <class T> static void in_a_template(T value)
{
    FLIGHTREC_INFO(net, "{}", value); // 7
}

static int calls;

// clang-format off
int main()
{
    using namespace shop;
    std::string peer = "alpha";
    char buffer[8] = "before";
    const char *none = nullptr;
    constexpr std::string_view shared = "a constant: {}";
    Flags flags{5, 6};
    Order order{{"a first name too long", "for a short string"}};

    FLIGHTREC_WARNING(net, "sent {} bytes to {} in {:.1f} ms", 512U, peer, 0.25); // sent 512 bytes to alpha in 0.2 ms
    FLIGHTREC_TRACE(net, "{1} {0} {1:#x}", 'a', 255); // 255 a 0xff
    FLIGHTREC_DEBUG(net, "{} {} {:d} {}", true, false, true, static_cast<unsigned char>(200)); // true false 1 200
    FLIGHTREC_ERROR(net, "{} {:x}", std::numeric_limits<long long>::min(), short{-255}); // -9223372036854775808 -ff
    FLIGHTREC_CRITICAL(net, "{}", ~0ULL); // 18446744073709551615
    FLIGHTREC_INFO(net, "{} {} {} {}", 0.1F, 0.1, 1e21, 2.5L); // 0.1 0.1 1e+21 2.5
    FLIGHTREC_INFO(net, "{} {} {}", nullptr, reinterpret_cast<int *>(4096), none); // 0x0 0x1000 <NULL>
    FLIGHTREC_INFO(net, "{:*^9}|{:.2}|{}", buffer, "été", peer + " and a long temporary"); // *before**|ét|alpha and a long temporary
    buffer[0] = '\0';
    FLIGHTREC_INFO(net, "{}|{:>4}|{}|{:?}", "unterminated"sv.substr(0, 2), "ab"sv, std::string_view(), "a\0b"sv); // un|  ab||"a\x00b"
    FLIGHTREC_INFO(net, "{} {} {:02x}", Colour::red, small, std::byte{10}); // 65 -1 0a
    FLIGHTREC_INFO(net, "{} {} {} {} {} {}", 1ns, 2us, 3ms, -4s, 5min, 6h); // 1ns 2µs 3ms -4s 5min 6h
    FLIGHTREC_INFO(net, "{:6}|{:>6}|{}|{:.2}", 3ms, 2us, 1.5s, 1.0ms); // 3ms   |   2µs|1.5s|1.00ms
    FLIGHTREC_INFO(net, "{}", std::chrono::duration<int, std::ratio<1, 60>>(2)); // 2[1/60]s
    FLIGHTREC_INFO(net, "{:>5} {:.2f} {} {}", State::open, Money{150}, order, Point{1, 2}); //  open 1.50 a first name too long for a short string 0102
    FLIGHTREC_INFO(net, "{} {} {}", flags.mode, flags.count, [&] { return ++calls; }()); // 5 6 1
    FLIGHTREC_INFO(net, "{:{}.{}f}|", 3.14159, 7, size_t{2}); //    3.14|
    FLIGHTREC_INFO(net, "{}{}{}{}{}{}{}{}{}{}{}{}", 1, 2, 3, 4, 5, 6, 7, 8, 9, "a"sv, 'b', "c"); // 123456789abc
    FLIGHTREC_INFO(net, "> 100% {{literal}} %s {}\n", calls); // > 100% {literal} %s 1
    FLIGHTREC_INFO(net, "{}.{:03} {:0>2}:{:#o} {:<3}|{:+}", 1, 5, 7, 8, 2, 1LL << 40); // 1.005 07:010 2  |+1099511627776
    FLIGHTREC_INFO(net, shared, 1); // a constant: 1
    FLIGHTREC_LOG(RECORDER_INFO(net), FLIGHTREC_LEVEL_ERROR, "by {}", "pointer"); // by pointer
    FLIGHTREC_LOG(nullptr, FLIGHTREC_LEVEL_ERROR, "never {}", ++calls);
    Book().record(1);
    in_a_template(7);

    RECORDER_TRACE(net) = -1;
    FLIGHTREC_INFO(net, "never {}", ++calls);
    RECORDER_TRACE(net) = 0;
    if (calls == 1)
        recorder_dump_for("net");
    abort();
}
