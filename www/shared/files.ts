// Takes files from a visitor, picked or dropped.

/**
 * Calls `onFiles` with what the visitor picks in `picker`, or drops. The whole page takes drops, since a near miss would
 * otherwise leave it to open the file. `dropTarget` is outlined meanwhile.
 */
export function watchFiles(picker: HTMLInputElement, dropTarget: HTMLElement, onFiles: (files: File[]) => void): void {
  const take = (files: FileList | null) => files?.length && onFiles([...files]);
  picker.addEventListener('change', () => {
    take(picker.files);
    // Otherwise picking the same file again would be no change.
    picker.value = '';
  });
  for (const type of ['dragover', 'dragleave', 'drop'] as const) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes('Files')) return;
      event.preventDefault();
      dropTarget.classList.toggle('drop-target', type === 'dragover');
      if (type === 'drop') take(event.dataTransfer.files);
    });
  }
}
