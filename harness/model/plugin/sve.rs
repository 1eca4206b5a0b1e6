//! Addresses of SVE's contiguous loads and stores, which QEMU performs without telling plugins.

/// The bytes that one instruction reaches when all its lanes are active.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    base: usize,
    offset: Offset,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug)]
enum Offset {
    Bytes(i64),
    Register { number: usize, shift: u32 },
}

impl Access {
    /// Decodes a contiguous, structure or quadword access. QEMU reports `ldr`, `str` and `ld1r` itself.
    pub fn decode(word: u32, vector_bytes: u64) -> Option<Self> {
        const LOAD: u32 = 0b101_0010;
        const STORE: u32 = 0b111_0010;
        let field = |low: u32, width: u32| word >> low & ((1 << width) - 1);
        // Logarithms of the element size in memory and in the register; or the second counts registers.
        let (high, low) = (field(23, 2), field(21, 2));
        let narrowed = |memory: u32, lane: u32| (memory, vector_bytes >> (lane - memory));
        let structure = (high, vector_bytes * u64::from(low + 1));

        let (indexed, (shift, bytes)) = match (field(25, 7), field(13, 3)) {
            (LOAD, form @ (0 | 1)) => (form == 0, (high, 16 << low)),
            (LOAD, form @ (2 | 3 | 5)) if high <= low => (form != 5, narrowed(high, low)),
            // Sign-extending loads encode both sizes inverted.
            (LOAD, form @ (2 | 3 | 5)) => (form != 5, narrowed(3 - high, 3 - low)),
            (LOAD, form @ (6 | 7)) => (form == 6, structure),
            (STORE, 3) => (true, structure),
            (STORE, 7) if field(20, 1) == 1 => (false, structure),
            (STORE, form @ (2 | 7)) if high <= low => (form == 2, narrowed(high, low)),
            _ => return None,
        };
        let offset = match (indexed, field(16, 5) as usize) {
            (true, 31) => Offset::Bytes(0),
            (true, number) => Offset::Register { number, shift },
            (false, _) => Offset::Bytes(i64::from((word << 12) as i32 >> 28) * bytes as i64),
        };
        Some(Self { base: field(5, 5) as usize, offset, bytes })
    }

    /// The first byte's address, given a way to read x0 to x30 and sp.
    #[inline]
    pub fn address(&self, register: impl Fn(usize) -> u64) -> u64 {
        register(self.base).wrapping_add(match self.offset {
            Offset::Bytes(bytes) => bytes as u64,
            Offset::Register { number, shift } => register(number) << shift,
        })
    }
}
