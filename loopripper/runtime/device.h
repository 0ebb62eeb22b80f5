typedef struct { long first[3], end[3], block[3], shift[24]; } lr_range;
/* On a device, a table of rows holds each row's distance from the table. */
#define LR_ROW(table, row) ((LR_GLOBAL char *)(table) + ((LR_GLOBAL const long *)(table))[row])
