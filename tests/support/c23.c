/* C23 with no header for its keywords. Misread, each line prints another value or changes a verdict. */
#include <stdio.h>

#define COUNT 1'000 /* it's a thousand */
constexpr int SHIFT = 0b1'0;
static_assert(COUNT == 1000);
typedef enum : unsigned char { LOW, HIGH = 200 } level;

static double a[COUNT], b[COUNT + SHIFT];
static bool is_odd[COUNT];
static level levels[COUNT];

[[nodiscard]] static double half() { return 0.5; }
static double second(double, double y) { return y; }
static void forget(int *count) { *count = 0; }

int main() {
    double *none = nullptr;
    for (int i = 0; i < COUNT; i++) {
        a[i] = 1.0 / (i + 1'0.2'5);
        is_odd[i] = i % 2 ? true : false;
    }
    for (auto i = 0; i < 1'000; i++) {
        auto x = a[i] * 3;
        [[maybe_unused]] typeof(x) y = second(0, x + half());
        typeof_unqual(const float) z = {};
        constexpr double third = 1.0 / 3;
        b[i + SHIFT] = none == nullptr && is_odd[i] ? y + z : third + sizeof true;
    }
    for (int i = 0; i < COUNT; i++)
        levels[i] = i > 1'0 ? HIGH : LOW;
    for (int i = 0; i < COUNT; i++) {
        enum small : signed char { STEP = true };
        b[i + STEP] += b[i] * half() + sizeof(enum small);
    }
    for (int i = 0; i < COUNT; i++) {
        switch (i % 4) {
        case 0b10:
            b[i + true] += a[i];
            [[fallthrough]];
        default:
            b[i + false] *= 0.5;
        }
        if (i % 7)
            goto next;
        b[i] += u8'a';
    next:
    }
    auto sum = 0.0;
    for (int i = 0; i < COUNT; i++) {
        [[gnu::cleanup(forget)]] int count = i;
        sum = sum / 2 + b[i] + levels[i] + count;
    }
    printf("%.17g %.17g %zu\n", b[5], sum, sizeof levels);
}
