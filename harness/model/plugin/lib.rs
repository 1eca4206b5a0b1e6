//! The QEMU plugin that records what an aarch64 program does between the cycle markers.
//!
//! The model embeds these sources and compiles them with plain `rustc`, so they use only `std`.
//! Arguments: `out=FILE,vector=BYTES,l1=BYTES,l2=BYTES,l3=BYTES`. Each region replaces `FILE`.
#![cfg(target_os = "linux")]

mod caches;
mod recorder;
mod registers;
mod sve;
mod trace;

use std::cell::{Cell, UnsafeCell};
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use recorder::Recorder;
use registers::{Call, Registers};
use trace::{Block, LINE_BYTES};

/// `mov xzr, #0xc1c0`
const START_MARKER: u32 = 0xd298_381f;
/// `mov xzr, #0xc1c1`
const STOP_MARKER: u32 = 0xd298_383f;

const NO_REGISTERS: c_int = 0;
const READS_REGISTERS: c_int = 1;
const LOADS_AND_STORES: c_int = 3;

type Handle = *mut c_void;
type OnExecute = extern "C" fn(c_uint, Handle);
type OnAccess = extern "C" fn(c_uint, u32, u64, Handle);
type OnSystemCall = extern "C" fn(u64, c_uint, i64, u64, u64, u64, u64, u64, u64, u64, u64);

unsafe extern "C" {
    fn qemu_plugin_register_vcpu_tb_trans_cb(plugin: u64, call: extern "C" fn(u64, Handle));
    fn qemu_plugin_register_vcpu_syscall_cb(plugin: u64, call: OnSystemCall);
    fn qemu_plugin_register_vcpu_tb_exec_cb(block: Handle, call: OnExecute, flags: c_int, data: Handle);
    fn qemu_plugin_register_vcpu_insn_exec_cb(insn: Handle, call: OnExecute, flags: c_int, data: Handle);
    fn qemu_plugin_register_vcpu_mem_cb(
        insn: Handle,
        call: OnAccess,
        flags: c_int,
        kinds: c_int,
        data: Handle,
    );
    fn qemu_plugin_tb_n_insns(block: Handle) -> usize;
    fn qemu_plugin_tb_vaddr(block: Handle) -> u64;
    fn qemu_plugin_tb_get_insn(block: Handle, index: usize) -> Handle;
    fn qemu_plugin_insn_haddr(insn: Handle) -> *const u32;
    fn qemu_plugin_insn_symbol(insn: Handle) -> *const c_char;
}

/// The plugin interface that this is written for. The calls above are the same in versions 1 and 2,
/// but QEMU 9 refuses the first and older releases the second.
#[unsafe(export_name = "qemu_plugin_version")]
pub static INTERFACE_VERSION: c_int = if option_env!("LANEBENCH_QEMU_9").is_some() { 2 } else { 1 };

struct Settings {
    out: String,
    vector_bytes: u64,
    cache_bytes: [u64; 3],
}

/// A block that QEMU has translated, less whatever lies outside a marker in it.
struct Translated {
    block: Block,
    address: u64,
    /// The last region in which it ran, and its index there. Only a region's owner uses this.
    index: Cell<(u32, usize)>,
}

struct Region {
    number: u32,
    recorder: Recorder,
    registers: Option<Registers>,
}

/// Holds the open region, for the guest thread in `OWNER` alone.
struct RegionSlot(UnsafeCell<Option<Region>>);

// SAFETY: a thread uses the slot only between acquiring and releasing `OWNER`.
unsafe impl Sync for RegionSlot {}

const NOBODY: u32 = u32::MAX;
static OWNER: AtomicU32 = AtomicU32::new(NOBODY);
static REGION: RegionSlot = RegionSlot(UnsafeCell::new(None));
static REGIONS_STARTED: AtomicU32 = AtomicU32::new(0);
static SETTINGS: OnceLock<Settings> = OnceLock::new();

thread_local! {
    static REGISTERS: Cell<Option<Registers>> = const { Cell::new(None) };
}

fn settings() -> &'static Settings {
    SETTINGS.get().expect("the plugin is installed before it is called")
}

#[inline]
fn with_slot(thread: c_uint, action: impl FnOnce(&mut Option<Region>)) {
    if OWNER.load(Ordering::Relaxed) == thread {
        // SAFETY: this thread owns the slot, and callbacks do not nest.
        action(unsafe { &mut *REGION.0.get() });
    }
}

#[inline]
fn with_region(thread: c_uint, action: impl FnOnce(&mut Region)) {
    with_slot(thread, |slot| slot.iter_mut().next().map_or((), action));
}

extern "C" fn on_start(thread: c_uint, _: Handle) {
    if OWNER.compare_exchange(NOBODY, thread, Ordering::Acquire, Ordering::Relaxed).is_ok() {
        let number = REGIONS_STARTED.fetch_add(1, Ordering::Relaxed) + 1;
        let recorder = Recorder::new(settings().cache_bytes);
        with_slot(thread, |slot| *slot = Some(Region { number, recorder, registers: REGISTERS.get() }));
    }
}

extern "C" fn on_stop(thread: c_uint, _: Handle) {
    let mut finished = None;
    with_slot(thread, |slot| finished = slot.take());
    let Some(region) = finished else { return };
    OWNER.store(NOBODY, Ordering::Release);
    let text = match region.registers {
        Some(_) => region.recorder.finish().to_string(),
        None => "the plugin cannot find the guest's registers in this build of QEMU".to_owned(),
    };
    if let Err(error) = std::fs::write(&settings().out, text) {
        eprintln!("cannot write {}: {error}", settings().out);
        std::process::exit(1);
    }
}

extern "C" fn on_block(thread: c_uint, data: Handle) {
    with_region(thread, |region| {
        // SAFETY: `on_translate` leaked this value for this callback.
        let translated = unsafe { &*data.cast::<Translated>() };
        if translated.index.get().0 != region.number {
            translated.index.set((region.number, region.recorder.add_block(translated.block.clone())));
        }
        region.recorder.run_block(translated.index.get().1, translated.address, translated.block.words.len());
    });
}

extern "C" fn on_access(thread: c_uint, _: u32, address: u64, _: Handle) {
    with_region(thread, |region| region.recorder.access(address));
}

extern "C" fn on_sve_access(thread: c_uint, data: Handle) {
    with_region(thread, |region| {
        let Some(registers) = region.registers else { return };
        // SAFETY: `on_translate` leaked this value for this callback.
        let access = unsafe { &*data.cast::<sve::Access>() };
        let first = access.address(|number| registers.get(number));
        for line in first / LINE_BYTES..=first.saturating_add(access.bytes - 1) / LINE_BYTES {
            region.recorder.access(line * LINE_BYTES);
        }
    });
}

#[rustfmt::skip]
extern "C" fn on_system_call(
    _: u64, _: c_uint, number: i64, x0: u64, x1: u64, x2: u64, x3: u64, x4: u64, x5: u64, _: u64, _: u64,
) {
    let call = Call { number: number as u64, arguments: [x0, x1, x2, x3, x4, x5] };
    REGISTERS.set(Registers::locate(REGISTERS.get(), &call));
}

fn leak<T>(value: T) -> Handle {
    Box::into_raw(Box::new(value)).cast()
}

extern "C" fn on_translate(_: u64, block: Handle) {
    // SAFETY: QEMU keeps the block and its instructions alive during this call, and their code mapped.
    unsafe {
        let count = qemu_plugin_tb_n_insns(block);
        let insns: Vec<Handle> = (0..count).map(|index| qemu_plugin_tb_get_insn(block, index)).collect();
        let words: Vec<u32> = insns.iter().map(|&insn| qemu_plugin_insn_haddr(insn).read()).collect();

        let start = words.iter().position(|&word| word == START_MARKER);
        let first = start.map_or(0, |start| start + 1);
        let end = (first..count).find(|&index| words[index] == STOP_MARKER).unwrap_or(count);
        if let Some(start) = start {
            qemu_plugin_register_vcpu_insn_exec_cb(insns[start], on_start, NO_REGISTERS, block);
        }
        if first < end {
            let symbol = qemu_plugin_insn_symbol(insns[first]);
            let symbol = if symbol.is_null() { c"" } else { CStr::from_ptr(symbol) }.to_string_lossy().into();
            let translated = leak(Translated {
                block: Block { symbol, words: words[first..end].to_vec() },
                address: qemu_plugin_tb_vaddr(block),
                index: Cell::default(),
            });
            match start {
                Some(_) => {
                    qemu_plugin_register_vcpu_insn_exec_cb(insns[first], on_block, NO_REGISTERS, translated)
                }
                None => qemu_plugin_register_vcpu_tb_exec_cb(block, on_block, NO_REGISTERS, translated),
            }
        }
        for index in first..end {
            if let Some(access) = sve::Access::decode(words[index], settings().vector_bytes) {
                // QEMU stores its registers before it performs the access, so read them just after.
                let next = insns[(index + 1).min(count - 1)];
                qemu_plugin_register_vcpu_insn_exec_cb(next, on_sve_access, READS_REGISTERS, leak(access));
            } else {
                qemu_plugin_register_vcpu_mem_cb(
                    insns[index],
                    on_access,
                    NO_REGISTERS,
                    LOADS_AND_STORES,
                    block,
                );
            }
        }
        for index in (0..count).filter(|&index| words[index] == STOP_MARKER) {
            qemu_plugin_register_vcpu_insn_exec_cb(insns[index], on_stop, NO_REGISTERS, block);
        }
    }
}

fn read_settings(arguments: &[&str]) -> Option<Settings> {
    let text = |key: &str| arguments.iter().find_map(|argument| argument.strip_prefix(key));
    let number = |key: &str| text(key)?.parse().ok();
    Some(Settings {
        out: text("out=")?.to_owned(),
        vector_bytes: number("vector=")?,
        cache_bytes: [number("l1=")?, number("l2=")?, number("l3=")?],
    })
}

/// QEMU's entry point. Returns 0 if the arguments are complete.
///
/// # Safety
/// `argv` must point to `argc` C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qemu_plugin_install(
    plugin: u64,
    _: Handle,
    argc: c_int,
    argv: *const *const c_char,
) -> c_int {
    // SAFETY: the caller vouches for the strings.
    let arguments =
        (0..argc as usize).filter_map(|index| unsafe { CStr::from_ptr(*argv.add(index)) }.to_str().ok());
    let Some(settings) = read_settings(&arguments.collect::<Vec<_>>()) else { return 1 };
    SETTINGS.get_or_init(|| settings);
    // SAFETY: both callbacks have the signatures that QEMU declares.
    unsafe {
        qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translate);
        qemu_plugin_register_vcpu_syscall_cb(plugin, on_system_call);
    }
    0
}
