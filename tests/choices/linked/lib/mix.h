unsigned mix(unsigned x);
