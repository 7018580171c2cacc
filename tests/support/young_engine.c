/* A library with only the functions that `sqlite-lib:` needs. It passes each call on to the system's SQLite.
   With FAULTY, max() is min(), and two words in a statement make it crash or hang. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *real(const char *name) {
    static void *sqlite;
    if (!sqlite) sqlite = dlopen(SQLITE, RTLD_NOW);
    return dlsym(sqlite, name);
}

#define PASS_ON(result, name, parameters, arguments) \
    result name parameters { return ((result(*) parameters)real(#name))arguments; }

PASS_ON(int, sqlite3_open, (const char *file, void **db), (file, db))
PASS_ON(int, sqlite3_close, (void *db), (db))
PASS_ON(const char *, sqlite3_errmsg, (void *db), (db))
PASS_ON(int, sqlite3_step, (void *it), (it))
PASS_ON(int, sqlite3_finalize, (void *it), (it))
PASS_ON(int, sqlite3_column_count, (void *it), (it))
PASS_ON(int, sqlite3_column_type, (void *it, int at), (it, at))
PASS_ON(long long, sqlite3_column_int64, (void *it, int at), (it, at))
PASS_ON(const void *, sqlite3_column_text, (void *it, int at), (it, at))
PASS_ON(int, sqlite3_column_bytes, (void *it, int at), (it, at))
#ifndef UNFINISHED
PASS_ON(double, sqlite3_column_double, (void *it, int at), (it, at))
PASS_ON(const void *, sqlite3_column_blob, (void *it, int at), (it, at))
#endif

int sqlite3_prepare_v2(void *db, const char *sql, int size, void **it, const char **tail) {
    char *text = strdup(sql);
#ifdef FAULTY
    for (char *found; (found = strstr(text, "max("));) memcpy(found, "min(", 4);
    if (strstr(text, "crash_here")) abort();
    while (strstr(text, "hang_here")) pause();
#endif
    int (*prepare)(void *, const char *, int, void **, const char **) = real("sqlite3_prepare_v2");
    int code = prepare(db, text, size, it, NULL);
    free(text);
    return code;
}
