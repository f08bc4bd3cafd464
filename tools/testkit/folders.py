"""What operating systems, drives and NAS boxes leave in a folder of people's photos."""

SYSTEM_FILES = [
    "Ana/.DS_Store",
    "Ana/._IMG_1.JPG",
    "Ana/IMG_1.AAE",
    "Ana/Thumbs.db",
    "Ana/desktop.ini",
    "Ana/@eaDir/1.jpg/SYNOPHOTO_THUMB_M.jpg",
    "__MACOSX/Ana/1.jpg",
    ".Trash-1000/1.jpg",
    "#recycle/Ben/1.jpg",
    "#snapshot/Ben/1.jpg",
    "@Recycle/1.jpg",
    "$Recycle.Bin/S-1-5/1.jpg",
    "System Volume Information/1.jpg",
    "FOUND.000/1.jpg",
    "lost+found/1.jpg",
]
