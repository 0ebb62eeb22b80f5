CFLAGS = -std=c99 -O2 -Wall -Wextra -Werror $(MORE)

irregular: main.o spread.o
	$(CC) $^ -o $@ $(LDLIBS)
