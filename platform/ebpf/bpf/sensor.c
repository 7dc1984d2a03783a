// The sensor's programs. They observe, and change nothing. Whether a process is
// watched is settled first, and nothing leaves the kernel about one that is not,
// except that it has started a program named in "harnesses".

#include "kernel.h"

// The kernel lends its memory-reading helpers only to GPL-compatible programs.
char program_license[] SEC("license") = "Dual MIT/GPL";
// A test compares this with the sources, so that a stale object cannot ship.
const char source_sum[] SEC("source") = SOURCE_SUM;

enum kind { EXEC = 1, READ, WRITE, RENAME, DELETE, CONNECT, TLS_READ, TLS_WRITE, HARNESS };

#define MAX_ARGUMENTS 16384
#define MAX_NAME 4096
#define MAX_COMPONENT 256
#define MAX_DEPTH 40
#define MAX_ADDRESS 110
// No path goes past this offset, which leaves room for a name or the arguments.
#define MAX_PATH_END 15360

// A tag says whose a process is. A child inherits it.
struct tag {
	__u32 outer, inner; // watches: the outermost, and the nearest
	__u32 user;
	__u32 quiet; // the process acts for its descendants, and only they are reported
};

// An event is a header, then each field's bytes. event.go decodes it.
struct header {
	__u64 size; // of a TLS read or write
	__u32 outer, inner, pid, user;
	__u16 kind, error;
	__u16 cut; // there were more arguments
	__u16 end[4]; // of each field
	__u16 used;
	char program[16];
};

struct event {
	struct header h;
	char data[MAX_PATH_END + MAX_ARGUMENTS];
};

#define MAP(name, kind, size, k, v) \
	struct { __uint(type, kind); __uint(max_entries, size); __type(key, k); __type(value, v); } name SEC(".maps")

struct name { char text[16]; };

MAP(processes, MAP_HASH, 32768, __u32, struct tag);
MAP(watches, MAP_HASH, 4096, __u32, __u64); // the events that each has lost
MAP(harnesses, MAP_HASH, 32, struct name, __u8);
MAP(scratch, MAP_PERCPU_ARRAY, 1, __u32, struct event);
MAP(tls_counts, MAP_LRU_HASH, 4096, __u64, __u64); // where a thread's call will put its count
struct { __uint(type, MAP_RINGBUF); __uint(max_entries, 4 << 20); } events SEC(".maps");

#define INLINE static __always_inline

INLINE struct task_struct *current(void) { return (struct task_struct *)bpf_get_current_task(); }

INLINE __u32 current_user(void) {
	struct task_struct *task = current();
	return BPF_CORE_READ(task, cred, euid.val);
}

INLINE struct tag *tagged(void) {
	__u32 pid = bpf_get_current_pid_tgid() >> 32;
	struct tag *tag = bpf_map_lookup_elem(&processes, &pid);
	if (tag && !bpf_map_lookup_elem(&watches, &tag->outer)) {
		bpf_map_delete_elem(&processes, &pid); // it has outlived its watch
		return 0;
	}
	return tag;
}

// reported leaves out a process that has become another user, as under sudo: what
// that one opens is not for the watcher to know.
INLINE struct tag *reported(void) {
	struct tag *tag = tagged();
	return tag && !tag->quiet && (tag->user == 0 || tag->user == current_user()) ? tag : 0;
}

INLINE void lose(__u32 watch) {
	__u64 *lost = bpf_map_lookup_elem(&watches, &watch);
	if (lost)
		__sync_fetch_and_add(lost, 1);
}

INLINE void describe(struct header *h, struct tag *tag, enum kind kind, long result) {
	__builtin_memset(h, 0, sizeof *h);
	if (tag) {
		h->outer = tag->outer;
		h->inner = tag->inner;
	}
	h->pid = bpf_get_current_pid_tgid() >> 32;
	h->user = current_user();
	h->kind = kind;
	h->error = result < 0 ? -result : 0;
	bpf_get_current_comm(h->program, sizeof h->program);
}

// The tracepoints run with preemption off, so one buffer serves each processor.
INLINE struct event *begin(struct tag *tag, enum kind kind, long result) {
	__u32 zero = 0;
	struct event *e = bpf_map_lookup_elem(&scratch, &zero);
	if (e)
		describe(&e->h, tag, kind, result);
	return e;
}

// send keeps half of the ring for rarer events than reads, so that a flood of
// those hides nothing else.
INLINE void send(struct header *h, __u64 size) {
	int routine = !h->error && (h->kind == READ || h->kind == TLS_READ || h->kind == TLS_WRITE);
	if ((routine && bpf_ringbuf_query(&events, RING_USED) > bpf_ringbuf_query(&events, RING_SIZE) / 2) ||
	    bpf_ringbuf_output(&events, h, size, 0))
		lose(h->outer);
}

// used is read afresh each time, so that the verifier has one state to follow
// through a loop, and not one for each way through it.
INLINE __u64 used(struct event *e) { return *(volatile __u16 *)&e->h.used; }

INLINE void finish(struct event *e) {
	__u64 size = used(e);
	if (size <= sizeof e->data)
		send(&e->h, sizeof e->h + size);
}

// add_path adds a field of names from the leaf upwards, each ended by a zero.
// The last is "/" if the walk reached the top of the process's mounts.
static __noinline void add_path(struct event *e, struct path *path) {
	struct dentry *dentry = BPF_CORE_READ(path, dentry);
	struct mount *mount = (void *)BPF_CORE_READ(path, mnt) - bpf_core_field_offset(struct mount, mnt);
	for (int depth = 0; depth < MAX_DEPTH; depth++) {
		__u64 at = used(e);
		if (at > MAX_PATH_END - MAX_COMPONENT)
			return;
		if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
			struct mount *parent = BPF_CORE_READ(mount, mnt_parent);
			if (parent == mount) {
				e->data[at] = '/';
				e->data[at + 1] = 0;
				e->h.used = at + 2;
				return;
			}
			dentry = BPF_CORE_READ(mount, mnt_mountpoint);
			mount = parent;
			continue;
		}
		long n = bpf_probe_read_kernel_str(&e->data[at], MAX_COMPONENT, BPF_CORE_READ(dentry, d_name.name));
		struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
		if (n <= 0)
			return;
		e->h.used = at + n;
		if (parent == dentry) // a pipe, or a file in memory
			return;
		dentry = parent;
	}
}

INLINE struct path *descriptor_path(int fd) {
	struct task_struct *task = current();
	if (fd == AT_FDCWD)
		return &BPF_CORE_READ(task, fs)->pwd;
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = 0;
	if ((unsigned int)fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof file, BPF_CORE_READ(table, fd) + fd);
	return file ? &file->f_path : 0;
}

// add_file adds two fields: where a descriptor leads, and a name relative to that.
INLINE void add_file(struct event *e, int field, int fd, __u64 name) {
	struct path *path = descriptor_path(fd);
	if (path)
		add_path(e, path);
	__u64 at = e->h.end[field] = used(e);
	if (name && at <= sizeof e->data - MAX_NAME) {
		long n = bpf_probe_read_user_str(&e->data[at], MAX_NAME, (void *)name);
		if (n > 0)
			e->h.used = at + n - 1;
	}
	e->h.end[field + 1] = used(e);
}

// A call is a system call in the form that its newest variant has.
struct call {
	enum kind kind;
	int fd, to_fd;
	__u64 name, to_name, flags;
};

INLINE int read_call(struct pt_regs *regs, int number, struct call *c) {
	__u64 a = BPF_CORE_READ(regs, SYSCALL_1), b = BPF_CORE_READ(regs, SYSCALL_2), third = BPF_CORE_READ(regs, SYSCALL_3);
	switch (number) {
#ifdef TARGET_amd64
	case SYS_open: *c = (struct call){READ, AT_FDCWD, .name = a, .flags = b}; return 1;
	case SYS_creat: *c = (struct call){READ, AT_FDCWD, .name = a, .flags = O_CREAT}; return 1;
	case SYS_rename: *c = (struct call){RENAME, AT_FDCWD, AT_FDCWD, a, b}; return 1;
	case SYS_rmdir:
	case SYS_unlink: *c = (struct call){DELETE, AT_FDCWD, .name = a}; return 1;
#endif
	case SYS_openat2:
		bpf_probe_read_user(&third, sizeof third, (void *)third); // the flags are its structure's first member
		// fall through
	case SYS_openat: *c = (struct call){READ, a, .name = b, .flags = third}; return 1;
	case SYS_renameat:
	case SYS_renameat2: *c = (struct call){RENAME, a, third, b, BPF_CORE_READ(regs, SYSCALL_4)}; return 1;
	case SYS_unlinkat: *c = (struct call){DELETE, a, .name = b}; return 1;
	case SYS_connect: *c = (struct call){CONNECT, .name = b, .flags = (__u32)third}; return 1;
	}
	return 0;
}

INLINE int of_interest(int number) {
	switch (number) {
#ifdef TARGET_amd64
	case SYS_open: case SYS_creat: case SYS_rename: case SYS_rmdir: case SYS_unlink:
#endif
	case SYS_openat: case SYS_openat2: case SYS_renameat: case SYS_renameat2: case SYS_unlinkat: case SYS_connect:
		return 1;
	}
	return 0;
}

INLINE void report_connect(struct tag *tag, struct call *c, long result) {
	struct event *e = result == -ENOENT ? 0 : begin(tag, CONNECT, result == -EINPROGRESS ? 0 : result);
	if (!e)
		return;
	__u64 size = c->flags;
	if (size > MAX_ADDRESS)
		size = MAX_ADDRESS;
	if (!bpf_probe_read_user(e->data, size, (void *)c->name))
		e->h.end[0] = e->h.used = size;
	finish(e);
}

// Calls are seen as they return. Only then is the result known, and only then is
// a call seen at all that the sandbox has made on its caller's behalf.
SEC("raw_tp/sys_exit")
int on_syscall(__u64 *ctx) {
	struct pt_regs *regs = (void *)ctx[0];
	long result = ctx[1];
	int number = BPF_CORE_READ(regs, SYSCALL_NUMBER);
	if (!of_interest(number))
		return 0;
	struct tag *tag = reported();
	struct call c;
	if (!tag || IS_32_BIT(regs) || !read_call(regs, number, &c))
		return 0;
	if (c.kind == CONNECT) {
		report_connect(tag, &c, result);
		return 0;
	}
	// A refusal is worth knowing of. A search for a file that is not there is not.
	if ((result < 0 && result != -EACCES && result != -EPERM && result != -EROFS) || c.flags & O_PATH)
		return 0;
	if (c.kind == READ && result >= 0) { // the kernel knows better than the name which file it was
		c.fd = result;
		c.name = 0;
	}
	struct event *e = begin(tag, c.flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC) ? WRITE : c.kind, result);
	if (!e)
		return 0;
	add_file(e, 0, c.fd, c.name);
	if (c.kind == RENAME)
		add_file(e, 2, c.to_fd, c.to_name);
	finish(e);
	return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(__u64 *ctx) {
	struct tag *tag = tagged();
	if (tag) {
		tag->quiet = 0;
	} else {
		struct name name = {};
		bpf_get_current_comm(&name, sizeof name);
		if (!bpf_map_lookup_elem(&harnesses, &name))
			return 0;
	}
	struct event *e = begin(tag, tag ? EXEC : HARNESS, 0);
	if (!e)
		return 0;
	struct task_struct *task = current();
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	add_path(e, &BPF_CORE_READ(mm, exe_file)->f_path);
	__u64 at = e->h.end[0] = e->h.end[1] = used(e);
	__u64 start = BPF_CORE_READ(mm, arg_start), size = BPF_CORE_READ(mm, arg_end) - start;
	if (size > MAX_ARGUMENTS) {
		size = MAX_ARGUMENTS;
		e->h.cut = 1;
	}
	if (at <= MAX_PATH_END && !bpf_probe_read_user(&e->data[at], size, (void *)start))
		e->h.end[2] = e->h.used = at + size;
	else
		e->h.cut = 1;
	finish(e);
	return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(__u64 *ctx) {
	struct task_struct *child = (void *)ctx[1];
	struct tag *tag = tagged();
	__u32 pid = BPF_CORE_READ(child, tgid);
	if (pid == bpf_get_current_pid_tgid() >> 32) // a thread
		return 0;
	if (!tag) { // the number's last holder may have been tagged as it exited
		bpf_map_delete_elem(&processes, &pid);
		return 0;
	}
	struct tag inherited = {tag->outer, tag->inner, tag->user};
	if (bpf_map_update_elem(&processes, &pid, &inherited, 0))
		lose(inherited.outer);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(__u64 *ctx) {
	struct task_struct *task = current();
	__u32 pid = bpf_get_current_pid_tgid() >> 32;
	if (BPF_CORE_READ(task, signal, live.counter) == 0)
		bpf_map_delete_elem(&processes, &pid);
	return 0;
}

// The OpenSSL probes never touch the buffer that is read or written. A probe's
// cookie is its kind of event, and says if the function counts through a pointer.
#define COUNTS_BY_POINTER 0x100

SEC("uprobe.multi")
int on_tls_call(struct pt_regs *regs) {
	__u64 thread = bpf_get_current_pid_tgid(), count = BPF_CORE_READ(regs, FUNCTION_4);
	if (reported())
		bpf_map_update_elem(&tls_counts, &thread, &count, 0);
	return 0;
}

SEC("uretprobe.multi")
int on_tls_return(struct pt_regs *regs) {
	struct tag *tag = reported();
	int result = BPF_CORE_READ(regs, FUNCTION_RESULT);
	if (!tag || result <= 0)
		return 0;
	__u64 cookie = bpf_get_attach_cookie(regs), thread = bpf_get_current_pid_tgid();
	struct header h;
	describe(&h, tag, cookie & ~COUNTS_BY_POINTER, 0);
	h.size = result;
	if (cookie & COUNTS_BY_POINTER) {
		__u64 *count = bpf_map_lookup_elem(&tls_counts, &thread);
		if (!count || bpf_probe_read_user(&h.size, sizeof h.size, (void *)*count)) {
			lose(h.outer);
			return 0;
		}
	}
	send(&h, sizeof h);
	return 0;
}
