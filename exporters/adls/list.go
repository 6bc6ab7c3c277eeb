package adls

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"path"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"lakegate/exporters/delta"
)

// ListFrom asks for firstPage files, and then four times as many each time, up to the service's limit.
const firstPage, fullPage = 32, 5000

var errNoListing = errors.New("the answer is not a Blob service's listing; check the URL")

// List implements delta.Store. The delimiter keeps out the folders of a hierarchical namespace, which a flat listing shows as blobs.
func (f *Folder) List(ctx context.Context, dir string) ([]delta.Object, error) {
	objects, _, err := f.list(ctx, dir)
	return objects, err
}

// Folders implements delta.Store.
func (f *Folder) Folders(ctx context.Context) ([]string, error) {
	_, folders, err := f.list(ctx, "")
	return folders, err
}

func (f *Folder) list(ctx context.Context, dir string) (objects []delta.Object, folders []string, err error) {
	root := strings.TrimPrefix(f.location.folder+"/", "/")
	pages := f.client.NewListBlobsHierarchyPager("/", &container.ListBlobsHierarchyOptions{Prefix: new(root + dir)})
	for pages.More() {
		page, err := pages.NextPage(ctx)
		if bloberror.HasCode(err, bloberror.ContainerNotFound) {
			return nil, nil, nil
		}
		if err != nil {
			return nil, nil, f.explain(err, "list", dir)
		}
		if page.Segment == nil {
			return nil, nil, f.explain(errNoListing, "list", dir)
		}
		for _, item := range page.Segment.BlobItems {
			if item.Name != nil && item.Properties != nil && item.Properties.LastModified != nil {
				objects = append(objects, objectOf(strings.TrimPrefix(*item.Name, root), item.Properties))
			}
		}
		for _, prefix := range page.Segment.BlobPrefixes {
			if prefix.Name != nil {
				folders = append(folders, path.Base(*prefix.Name))
			}
		}
	}
	return objects, folders, nil
}

func objectOf(name string, blob *container.BlobProperties) delta.Object {
	object := delta.Object{Name: name, Modified: *blob.LastModified, MD5: string(blob.ContentMD5)}
	if blob.ContentLength != nil && blob.ETag != nil {
		object.Size, object.ETag = *blob.ContentLength, string(*blob.ETag)
	}
	return object
}

// ListFrom implements delta.Store. The listing is flat, since with a delimiter Azure takes only one level in startFrom.
// A service that refuses or ignores that parameter lists the whole folder.
func (f *Folder) ListFrom(ctx context.Context, dir, from string) iter.Seq2[delta.Object, error] {
	return func(yield func(delta.Object, error) bool) {
		root := strings.TrimPrefix(f.location.folder+"/", "/")
		options := container.ListBlobsFlatOptions{Prefix: new(root + dir), MaxResults: new(int32(firstPage))}
		if from != "" {
			options.StartFrom = new(root + from)
		}
		for {
			page, err := f.client.NewListBlobsFlatPager(&options).NextPage(ctx)
			if response, ok := errors.AsType[*azcore.ResponseError](err); ok && response.StatusCode == http.StatusBadRequest && options.StartFrom != nil {
				options.StartFrom = nil
				continue
			}
			if err == nil && page.Segment == nil {
				err = errNoListing
			}
			if err != nil {
				if !bloberror.HasCode(err, bloberror.ContainerNotFound) {
					yield(delta.Object{}, f.explain(err, "list", dir))
				}
				return
			}
			for _, item := range page.Segment.BlobItems {
				if isFileIn(root+dir, item) && *item.Name >= root+from && !yield(objectOf(strings.TrimPrefix(*item.Name, root), item.Properties), nil) {
					return
				}
			}
			if page.NextMarker == nil || *page.NextMarker == "" {
				return
			}
			options.Marker, options.StartFrom, options.MaxResults = page.NextMarker, nil, new(min(4**options.MaxResults, fullPage))
		}
	}
}

// isFileIn reports whether a flat listing's item is a file directly inside a folder. Where the service doesn't say what an
// item is, a folder of a hierarchical namespace passes for an empty file.
func isFileIn(folder string, item *container.BlobItem) bool {
	if item.Name == nil || item.Properties == nil || item.Properties.LastModified == nil {
		return false
	}
	kind := item.Properties.ResourceType
	return (kind == nil || *kind != "directory") && !strings.Contains(strings.TrimPrefix(*item.Name, folder), "/")
}
