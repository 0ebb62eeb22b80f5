CFLAGS = -O2 -Ilib

program: main.o lib/libmix.a
	$(CC) main.o -Llib -lmix -o $@

lib/libmix.a: lib/mix.c
	cd lib && $(CC) -O2 -c mix.c && $(AR) rcs libmix.a mix.o
