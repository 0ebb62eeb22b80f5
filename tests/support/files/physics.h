typedef struct { float speed[3]; int kind; } particle;

void set_up(double given_scale, int count);
double energy(const particle *it);
double potential(int at);
double squared(double x);
