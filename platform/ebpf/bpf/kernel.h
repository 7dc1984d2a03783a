// The little that the programs need to know of the kernel. Only the names of
// these fields matter: the loader finds their offsets in the kernel's BTF.

typedef unsigned char __u8;
typedef unsigned short __u16, __be16;
typedef int __s32;
typedef unsigned int __u32, __be32, __wsum;
typedef long long __s64;
typedef unsigned long long __u64;

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

enum { MAP_HASH = 1, MAP_PERCPU_ARRAY = 6, MAP_LRU_HASH = 9, MAP_RINGBUF = 27 };
enum { RING_USED = 0, RING_SIZE = 1 };
enum { EPERM = 1, ENOENT = 2, EACCES = 13, EROFS = 30, EINPROGRESS = 115 };
enum { O_WRONLY = 01, O_RDWR = 02, O_CREAT = 0100, O_TRUNC = 01000, O_PATH = 010000000 };
enum { AT_FDCWD = -100 };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct qstr { const char *name; };
struct dentry { struct dentry *d_parent; struct qstr d_name; };
struct vfsmount { struct dentry *mnt_root; };
struct mount { struct mount *mnt_parent; struct dentry *mnt_mountpoint; struct vfsmount mnt; };
struct path { struct vfsmount *mnt; struct dentry *dentry; };
struct file { struct path f_path; };
struct fdtable { unsigned int max_fds; struct file **fd; };
struct files_struct { struct fdtable *fdt; };
struct fs_struct { struct path pwd; };
struct mm_struct { unsigned long arg_start, arg_end; struct file *exe_file; };
typedef struct { int counter; } atomic_t;
struct signal_struct { atomic_t live; };
typedef struct { __u32 val; } kuid_t;
struct cred { kuid_t euid; };
struct thread_info { __u32 status; };

struct task_struct {
	struct thread_info thread_info;
	int tgid;
	struct mm_struct *mm;
	const struct cred *cred;
	struct fs_struct *fs;
	struct files_struct *files;
	struct signal_struct *signal;
};

#if defined(TARGET_amd64)
struct pt_regs { unsigned long ax, orig_ax, di, si, dx, cx, r10; };
#elif defined(TARGET_arm64)
struct pt_regs { __u64 regs[31], pstate, orig_x0; __s32 syscallno; };
#endif

#pragma clang attribute pop

// The registers as a system call or a function returns.
#if defined(TARGET_amd64)
enum {
	SYS_open = 2, SYS_connect = 42, SYS_rename = 82, SYS_rmdir = 84, SYS_creat = 85, SYS_unlink = 87,
	SYS_openat = 257, SYS_unlinkat = 263, SYS_renameat = 264, SYS_renameat2 = 316, SYS_openat2 = 437,
};
#define SYSCALL_NUMBER orig_ax
#define SYSCALL_1 di
#define SYSCALL_2 si
#define SYSCALL_3 dx
#define SYSCALL_4 r10
#define FUNCTION_4 cx
#define FUNCTION_RESULT ax
#define IS_32_BIT(regs) ({ struct task_struct *task = current(); BPF_CORE_READ(task, thread_info.status) & 0x2; })
#elif defined(TARGET_arm64)
enum { SYS_unlinkat = 35, SYS_renameat = 38, SYS_openat = 56, SYS_connect = 203, SYS_renameat2 = 276, SYS_openat2 = 437 };
#define SYSCALL_NUMBER syscallno
#define SYSCALL_1 orig_x0
#define SYSCALL_2 regs[1]
#define SYSCALL_3 regs[2]
#define SYSCALL_4 regs[3]
#define FUNCTION_4 regs[3]
#define FUNCTION_RESULT regs[0]
#define IS_32_BIT(r) (BPF_CORE_READ(r, pstate) & 0x10)
#endif
