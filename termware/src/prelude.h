/* What every file of rules can use without declaring it. */
typedef int any;
typedef double number, real;
typedef long integer;
typedef int statement;

int pure(), constant(), power_of_two(), same(), same_type(), mentions(), assigns(), jumps();
int is_variable(), is_integer(), is_unsigned(), is_floating(), is_pointer(), is_array();
int parallel(), independent(), well_formed();
long length(), fold();
any *flat();
