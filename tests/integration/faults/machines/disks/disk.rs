//! A small ext4 in an image file. What is written and not synced stays in the kernel's memory, so a copy of
//! the image is what a disk would hold after a power cut.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::{MetadataExt, chown},
    path::{Path, PathBuf},
    process::Command,
};

use crate::{faults::machines::run, support::until};

pub struct Disk {
    image: PathBuf,
    folder: PathBuf,
}

impl Disk {
    /// Moves the folder's contents to a new disk, which is mounted in its place.
    pub fn under(folder: &Path, size: &str) -> Self {
        let disk = Self { image: folder.with_extension("image"), folder: folder.to_owned() };
        let before = fs::metadata(folder).unwrap();
        let options = ["-q", "-m0", "-b4096", "-E", "lazy_itable_init=0", "-d"];
        run(Command::new("/sbin/mkfs.ext4").args(options).arg(folder).arg(&disk.image).arg(size));
        disk.mount();
        fs::remove_dir(folder.join("lost+found")).unwrap();
        chown(folder, Some(before.uid()), Some(before.gid())).unwrap();
        fs::set_permissions(folder, before.permissions()).unwrap();
        disk.sync();
        disk
    }

    fn mount(&self) {
        // Otherwise the journal would be synced every five seconds, with no server asking for it.
        run(Command::new("mount").args(["-o", "loop,commit=600"]).arg(&self.image).arg(&self.folder));
    }

    pub fn sync(&self) {
        run(Command::new("sync").arg("--file-system").arg(&self.folder));
    }

    /// Drops all that was not synced. The server must have been killed.
    pub async fn lose_power(&self) {
        let copy = self.image.with_extension("copy");
        let witness = self.folder.join(uuid::Uuid::new_v4().to_string());
        fs::write(&witness, "not synced").unwrap();
        until("the image is copied while nothing reaches it", async || {
            let changed = || fs::metadata(&self.image).unwrap().modified().unwrap();
            let before = changed();
            run(Command::new("cp").arg("--sparse=always").arg(&self.image).arg(&copy));
            changed() == before
        })
        .await;
        until("the disk is unmounted", async || {
            Command::new("umount").arg(&self.folder).output().unwrap().status.success()
        })
        .await;
        fs::rename(copy, &self.image).unwrap();
        self.mount();
        assert!(
            fs::read(witness).unwrap_or_default().is_empty(),
            "the disk kept a write that was not synced"
        );
    }

    /// Takes all the room that there is now.
    pub fn fill(&self) {
        let mut ballast =
            File::options().create(true).append(true).open(self.folder.join("ballast")).unwrap();
        // Syncing gives back what the filesystem had reserved for the writes.
        for size in [1 << 20, 4096] {
            let zeros = vec![0; size];
            while ballast.write_all(&zeros).is_ok() {}
            _ = ballast.sync_all();
        }
    }

    pub fn make_room(&self) {
        fs::remove_file(self.folder.join("ballast")).unwrap();
        self.sync();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(&self.folder).output();
    }
}
