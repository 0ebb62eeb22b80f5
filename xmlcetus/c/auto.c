/* This compiles where `auto` takes the type of the initializer, as in C23. Before that it meant int. */
void probe(void) {
    auto half = 0.5;
    typedef char is_double[sizeof half == sizeof(double) ? 1 : -1];
}
